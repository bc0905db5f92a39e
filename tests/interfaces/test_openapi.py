"""The API does what its OpenAPI document says."""

import subprocess
import sys

from tests.support.cli import tagwarden
from tests.support.console import SECRETS, seed, start_gateway
from tests.support.world import token_of

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_generated_requests_get_only_documented_answers(world, tmp_path):
    start_gateway(world)
    (id,) = seed(world, ["a"], held=[SECRETS])
    assert world.get("/openapi.json") == tagwarden("schema", "openapi").json
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.id" = "{id}"\n')

    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{world.url}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {token_of('admin-1')}", "--checks", CHECKS]
    command += ["--include-path-regex", "^/api/", "--phases", "fuzzing", "--max-examples", "12"]
    command += ["--generation-deterministic", "--suppress-health-check", "all", "--no-shrink", "--no-color"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=170)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_document_is_valid_and_names_each_operation_once():
    import schemathesis

    document = tagwarden("schema", "openapi").json
    schemathesis.openapi.from_dict(document).validate()
    paths = {path: item for path, item in document["paths"].items() if path.startswith("/api/")}
    operations = [operation for item in paths.values() for operation in item.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    assert all(operation["security"] and "401" in operation["responses"] for operation in operations)
    assert "text/csv" in paths["/api/v1/permissions"]["get"]["responses"]["200"]["content"]
