"""The service under load: throughput beside the library, a soak with bad uploads, and schemathesis.

usage: python benchmarks/service.py [MINUTES]

The clients run on the same cores as the service.
"""

import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import captures, save, timed
from distractors import Distractors
from serving import form, memory_mb, serving

import iriskit
from iriskit.api.images import png_bytes
from iriskit.support.parallel import map_batch

CLIENTS = 8


def throughput(service, path, images):
    def client(bodies):
        connection = service.connect()
        return [timed(service.require, connection, "POST", "/identify", body) for body in bodies]

    bodies, library, http, latencies = [form({"image": image}) for image in images], [], [], []
    with iriskit.Gallery(path) as gallery, ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(4):  # in turns, so that both see the same machine; the first is a warm-up
            library.append(len(images) / timed(map_batch, gallery.identify, images))
            started = time.perf_counter()
            latencies.append(np.concatenate(list(pool.map(client, (bodies[n::CLIENTS] for n in range(CLIENTS))))))
            http.append(len(images) / (time.perf_counter() - started))
    median, p99 = 1e3 * np.percentile(latencies[1:], (50, 99))
    rates = {"library_per_second": np.median(library[1:]), "http_per_second": np.median(http[1:])}
    return rates | {"requests": 3 * len(images), "median_ms": median, "p99_ms": p99}


def soak(service, images, distractors, minutes):
    """Return the counts of statuses, the memory over time, and the names that should be enrolled."""
    end, numbers = time.monotonic() + 60 * minutes, itertools.count(100_000, 1000)
    compressed, record = iriskit.compress(images[0]), iriskit.write_record(images[0], max_bytes=5000)
    fixed = [b"", b"junk", b"{", bytes(17_000_000), *(png_bytes(np.zeros((n, n), np.uint8)) for n in (1, 500, 3000))]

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
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    print(run.stdout, file=sys.stderr)
    return {
        "exit_code": run.returncode,
        "cases": next(s.strip() for s in run.stdout.splitlines() if " generated, " in s),
    }


def main(minutes):
    images, distractors = [capture.path.read_bytes() for capture in captures("lamp")], Distractors()
    with tempfile.TemporaryDirectory() as folder:
        with iriskit.Gallery(path := Path(folder) / "people.db") as gallery:
            gallery.import_templates(distractors(0, 10_000))
        with serving(path) as service:
            results = {"identify": throughput(service, path, images)}
            print(json.dumps(results), file=sys.stderr)
            results["soak"], acknowledged = soak(service, images, distractors, minutes)
        with iriskit.Gallery(path) as gallery:  # the service has been killed
            present = {name for name in gallery if "-" in name}
        results["soak"] |= {
            "enrolled": len(acknowledged),
            "lost": len(acknowledged - present),
            "not_removed": len(present - acknowledged),
        }
        with serving(path) as service:
            results["schemathesis"] = schemathesis(service, folder)
    save("service", results)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 10)
