"""The service under load: throughput beside the library, a soak with bad uploads, and schemathesis.

usage: python benchmarks/service.py [MINUTES]

The clients run on the same cores as the service.
"""

import itertools
import json
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import captures, save, timed
from distractors import Distractors
from serving import form, memory_mb, serving

import iriskit
from iriskit.api.images import png_bytes
from iriskit.support.parallel import keeping_errors, map_batch

CLIENTS = 8


def throughput(plain, guarded, path, images):
    """`plain` has roles, the audit of reads and encryption off. `guarded` has all three on."""

    def served(service):
        def client(bodies):
            connection = service.connect()
            return [timed(answered, service, connection, body) for body in bodies]

        started = time.perf_counter()
        latencies = np.concatenate(list(pool.map(client, (bodies[n::CLIENTS] for n in range(CLIENTS)))))
        return len(images) / (time.perf_counter() - started), *(1e3 * np.percentile(latencies, (50, 99)))

    def answered(service, connection, body):
        assert service.ask(connection, "POST", "/identify", body)[0] in (200, 409)  # a few are too poor to tell

    bodies, rounds = [form({"image": image}) for image in images], []
    with iriskit.Gallery(path, audit_reads=False) as gallery, ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(4):  # in turns, so that all see the same machine; the first is a warm-up
            library = len(images) / timed(map_batch, keeping_errors(gallery.identify), images)
            rounds.append((library, served(plain)[0], *served(guarded)))
    names = "library_per_second", "plain_per_second", "guarded_per_second", "median_ms", "p99_ms"
    return {"requests": 3 * len(images), **dict(zip(names, np.median(rounds[1:], axis=0), strict=True))}


def soak(service, images, distractors, minutes):
    """Return the counts of statuses, the memory over time, and the names that should be enrolled."""
    end, numbers = time.monotonic() + 60 * minutes, itertools.count(100_000, 1000)
    compressed, record = iriskit.compress(images[0]), iriskit.write_record(images[0], max_bytes=5000)
    fixed = [b"", b"junk", b"{", bytes(17_000_000), *(png_bytes(np.zeros((n, n), np.uint8)) for n in (1, 500, 4000))]

    def client(seed):
        rng, connection, statuses, kept = random.Random(seed), service.connect(), Counter(), []

        def ask(route, method="POST", **fields):
            status = service.ask(connection, method, route, form(fields) if fields else None)[0]
            statuses[str(status)] += 1
            statuses[f"{method} {route.split('?')[0]}"] += status == 200
            return status

        def bad():
            data = bytearray(rng.choice([rng.choice(images), compressed, record]))
            for _ in range(5):
                data[rng.randrange(min(len(data), 400))] = rng.randrange(256)
            return rng.choice([bytes(data), bytes(data), bytes(data[: len(data) // 2]), rng.choice(fixed)])

        while time.monotonic() < end:
            draw, image = rng.random(), bad() if rng.random() < 0.25 else rng.choice(images)
            if draw < 0.15:
                ((name, template),) = distractors(next(numbers), 1)
                capture = template.to_bytes() if draw < 0.08 else image
                if ask("/enroll", subject=(name := name.replace(" ", "-")), image=capture) == 200:
                    kept.append(name)
            elif draw < 0.3 and len(kept) > 40:
                assert ask(f"/subjects?subject={kept.pop(rng.randrange(len(kept)))}", "DELETE") == 200
            elif draw < 0.35:
                ask("/subjects", "GET")
            elif draw < 0.45:
                ask(rng.choice(["/compare", "/workbench/compare"]), a=image, b=rng.choice(images))
            else:
                routes = ["/identify"] * 3 + ["/verify", "/segment", "/quality", "/compress", "/workbench/inspect"]
                route = rng.choice(routes)
                fields = {"/identify": {"fast": rng.random() < 0.2}, "/verify": {"subject": "distractor 1"}}
                ask(route, image=image, **fields.get(route, {}))
        return statuses, kept

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients, memory = [pool.submit(client, seed) for seed in range(CLIENTS)], []
        while time.monotonic() < end:
            time.sleep(1)
            memory.append(memory_mb(service.pid))
        statuses, kept = zip(*(each.result() for each in clients), strict=True)
    by_tenth = [np.median(part) for part in np.array_split(memory, 10)]
    return {"minutes": minutes, "statuses": sum(statuses, Counter()), "memory_mb": by_tenth}, set().union(*kept)


def schemathesis(service, folder):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"http://127.0.0.1:{service.port}/openapi.json"]
    command += ["-H", f"Authorization: Bearer {service.token}", "--checks", "not_a_server_error", "--seed", "0"]
    command += ["--max-examples", "25"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    print(run.stdout, file=sys.stderr)
    return {
        "exit_code": run.returncode,
        "cases": next(s.strip() for s in run.stdout.splitlines() if " generated, " in s),
    }


def main(minutes):
    listed = captures("lamp")
    images, distractors = [capture.path.read_bytes() for capture in listed], Distractors()
    with tempfile.TemporaryDirectory() as folder:
        path, sealed, key_file = (Path(folder) / name for name in ("people.db", "sealed.db", "key"))
        key_file.write_bytes(key := secrets.token_bytes(32))
        for place, own_key in ((path, None), (sealed, key)):
            with iriskit.Gallery(place, key=own_key) as gallery:
                gallery.import_templates(distractors(0, 10_000))
                gallery.enroll_all([(str(capture.identity), capture.path) for capture in listed[::20]])
                station = gallery.add_token("desk", "station")
        with serving(path, "--no-audit-reads") as plain, serving(sealed, "--key-file", key_file) as service:
            results = {"identify": throughput(plain, replace(service, token=station), path, images[1::3])}
            print(json.dumps(results), file=sys.stderr)
            results["soak"], acknowledged = soak(service, images, distractors, minutes)
        with iriskit.Gallery(sealed, key=key) as gallery:  # the service has been killed
            present = {name for name in gallery if name.startswith("distractor-")}
        results["soak"] |= {
            "enrolled": len(acknowledged),
            "lost": len(acknowledged - present),
            "not_removed": len(present - acknowledged),
        }
        with iriskit.Gallery(small := Path(folder) / "small.db") as gallery:  # it calls `/duplicates` many times
            gallery.import_templates(distractors(0, 100))
        with serving(small) as service:
            results["schemathesis"] = schemathesis(service, folder)
    save("service", results)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 10)
