"""The blueprint compiler beside Cloudify's own parser, and its cost as node templates grow.

    TAGWARDEN_CORPUS=DIR python -m benchmarks.blueprints

Cloudify's parser is installed, once, into an environment of its own in the user's cache folder.
Times are CPU seconds and leave out each program's start-up. Exits 1 if a target is missed.
"""

import json
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from platformdirs import user_cache_path

from tagwarden import cloudify
from tagwarden.pipeline.formats.cloudify.reading.units import forget_files
from tagwarden.pipeline.formats.cloudify.views import summary
from tests.support.blueprints import BLUEPRINT, example_files, write
from tests.support.paths import CORPUS

# A later PyYAML drops repeated merge keys, which real plugins use. The parser imports pkg_resources.
REFERENCE = ["cloudify-common[dispatcher]==7.0.5", "PyYAML==6.0.3", "setuptools<80", "packaging"]
LEAST_SPEED_UP = 25
NODE_COUNTS = (500, 1_000, 2_500, 5_000)
MOST_GROWTH_PER_NODE = 1.5

TEMPLATES = """\
  vm{n}:
    type: cloudify.nodes.Compute
    properties: {{ip: {{get_input: address}}}}
  service{n}:
    type: inventory.nodes.Service
    properties: {{port: {{get_property: [service, port]}}}}
    relationships:
      - {{type: cloudify.relationships.contained_in, target: vm{n}}}
      - {{type: cloudify.relationships.connected_to, target: service{previous}}}
"""


def reference_python():
    home = user_cache_path("tagwarden") / "cloudify-reference"
    python, installed = home / "bin" / "python", home / "installed.json"
    if not installed.exists() or json.loads(installed.read_text()) != REFERENCE:
        venv.create(home, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REFERENCE], check=True)
        installed.write_text(json.dumps(REFERENCE))
    return python


def parse_with_reference(paths, catalog):
    command = [
        reference_python(),
        "-I",
        "-W",
        "ignore",
        Path(__file__).with_name("blueprints_reference.py"),
        catalog,
    ]
    done = subprocess.run(
        command, input="\n".join(map(str, paths)), stdout=subprocess.PIPE, text=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def timed_compile(path, catalog):
    started = time.process_time()
    blueprint = cloudify.compile(path, catalog).require()
    return time.process_time() - started, blueprint


def beside_the_reference(folder):
    cases = map(json.loads, (folder / "expected.jsonl").read_text().splitlines())
    paths, catalog = [folder / case["path"] for case in cases if case["valid"]], folder / "catalog"
    results = parse_with_reference(paths, catalog)
    forget_files()
    ours = 0.0
    for path, result in zip(paths, results, strict=True):
        seconds, blueprint = timed_compile(path, catalog)
        ours += seconds
        if summary(blueprint)["nodes"] != result.get("nodes"):
            sys.exit(f"{path}: the two disagree. {result.get('error', '')}")
    theirs = sum(result["seconds"] for result in results)
    print(f"{len(paths)} public blueprints, each program in one process, starting with no cache")
    print(f"  cloudify-common  {theirs:7.2f} s")
    print(f"  tagwarden        {ours:7.2f} s   {theirs / ours:.0f}x as fast (target: {LEAST_SPEED_UP}x)")
    return theirs / ours >= LEAST_SPEED_UP


def growth(folder):
    print("Node templates, best of three, with no cache")
    files, per_node = example_files(), []
    for count in NODE_COUNTS:
        more = "".join(TEMPLATES.format(n=n, previous=n - 1 if n else "") for n in range(count // 2))
        write(
            folder,
            files | {BLUEPRINT: files[BLUEPRINT].replace("node_templates:\n", f"node_templates:\n{more}")},
        )
        runs = []
        for _ in range(3):
            forget_files()
            runs.append(timed_compile(folder / BLUEPRINT, folder / "catalog")[0])
        per_node.append(min(runs) / count)
        print(f"  {count:5,}  {min(runs):6.2f} s   {per_node[-1] * 1e6:4.0f} microseconds each")
    ratio = per_node[-1] / per_node[0]
    print(f"  a template costs {ratio:.2f}x as much in the largest (target: {MOST_GROWTH_PER_NODE}x at most)")
    return ratio <= MOST_GROWTH_PER_NODE


def main():
    with tempfile.TemporaryDirectory() as folder:
        met = growth(Path(folder))
    if CORPUS:
        met &= beside_the_reference(CORPUS.resolve() / "blueprints")
    else:
        print("The comparison with Cloudify's parser needs the public corpus: set TAGWARDEN_CORPUS.")
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
