"""Two-eye frames made from pairs of `test` images, and the real video.

usage: python benchmarks/frames.py
"""

import itertools
import subprocess
import sys
from collections import Counter, defaultdict

import cv2
import numpy as np
from common import DATA, SETS, captures, save

import iriskit
from iriskit.formats.frames import frames_of
from iriskit.support.parallel import keeping_errors, map_batch

FRAMES = 100  # from each set
# A person's irises are about 10.5 of their radii apart.
SPACINGS, RADII, TILTS = (9, 10.5, 12), (50, 75, 110), (-12, -5, 0, 5, 12)
VIDEO = DATA / "video" / "demo.mp4"
_MEMORY = """
import itertools, sys, iriskit
from iriskit.formats.frames import frames_of
frames = itertools.chain.from_iterable(frames_of(sys.argv[1]) for _ in range(int(sys.argv[2])))
iriskit.best_captures(frames, 5, good_enough=None)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def face(left, right, spacing, radius, tilt):
    """Set each image's iris in its place, and blend the two where they meet."""
    size, layers = (round((spacing + 7) * radius), round(7.5 * radius)), []
    for image, side in ((right, -1), (left, 1)):
        iris = iriskit.segment(image).iris_boundary
        turn = cv2.getRotationMatrix2D((iris.x, iris.y), tilt, radius / iris.radius)
        along = np.array([np.cos(np.radians(tilt)), -np.sin(np.radians(tilt))])
        turn[:, 2] += np.array(size) / 2 + side * spacing * radius / 2 * along - iris.centre
        smooth = cv2.GaussianBlur(image, (0, 0), max(0.4 * iris.radius / radius - 0.3, 0.1))
        cover = cv2.warpAffine(np.ones(image.shape, np.float32), turn, size)
        layers.append((cv2.warpAffine(smooth, turn, size), cv2.blur(cv2.erode(cover, np.ones((9, 9))), (9, 9))))
    frame = np.full(size[::-1], np.median([np.median(left), np.median(right)]), np.float32)
    for picture, cover in layers:
        frame += (picture - frame) * cover
    return frame.astype(np.uint8)


def two_eyes(name):
    eyes = defaultdict(list)
    for capture in captures(name):
        eyes[capture.identity].append(capture.path)
    people = [(own, eyes[who, "right"]) for (who, eye), own in eyes.items() if eye == "left" and (who, "right") in eyes]
    people = [person for person in people if min(map(len, person)) > 1]

    def trial(number):
        rng = np.random.default_rng(number)
        probes, references = zip(*(rng.permutation(own)[:2] for own in people[number % len(people)]), strict=True)
        images, enrolled = list(map(iriskit.read_image, probes)), list(map(iriskit.encode, references))
        spacing, radius, tilt = (rng.choice(choices).item() for choices in (SPACINGS, RADII, TILTS))
        frame = face(*images, spacing, radius, tilt)

        def misses(captured):
            matches = (keeping_errors(lambda pair: iriskit.compare(*pair).match)(pair) for pair in captured)
            return sum(match is not True for match in matches)

        found = keeping_errors(iriskit.read_eyes)(frame)
        sided = isinstance(found, list) and [eye.eye for eye in found] == ["left", "right"]
        # Sides are right if the person's left eye is the one on the image's right, which it must then match.
        swapped = sided and misses(zip(found[::-1], enrolled, strict=True)) < 2
        return Counter(
            frames=1,
            both_found=sided and not swapped,
            missed_from_frame=misses(zip(found, enrolled, strict=True)) if sided else 2,
            missed_singly=misses(zip(images, enrolled, strict=True)),
            **({f"not_found_at_radius_{radius}": 1} if not sided else {}),
        )

    total = Counter()
    for outcome in map_batch(trial, range(FRAMES)):
        total.update(outcome)
    return total


def video():
    judged = [eyes[0].quality for eyes in iriskit.assess_frames(VIDEO)]
    opening = np.array([quality.measures["usable_area"] or 0 for quality in judged])
    best = iriskit.best_captures(VIDEO, 5, good_enough=None)
    pairs = list(itertools.combinations(best, 2))
    peaks = [int(subprocess.check_output([sys.executable, "-c", _MEMORY, VIDEO, str(n)])) / 1024 for n in (1, 10)]
    return {
        "frames": sum(1 for _ in frames_of(VIDEO)),
        "under_half_the_usual_opening": int((opening < np.median(opening) / 2).sum()),
        "usual_opening": float(np.median(opening)),
        "chosen": [{"frame": eye.frame, "score": eye.quality.score, "opening": opening[eye.frame]} for eye in best],
        "pairs": len(pairs),
        "matching": sum(iriskit.compare(*pair).match for pair in pairs),
        "peak_mb_once_and_ten_times": peaks,
    }


if __name__ == "__main__":
    save("frames", {"two_eyes": {name: two_eyes(name) for name in SETS}, "video": video()})
