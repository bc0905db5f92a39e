import re

from tagwarden import timoni
from tests.support.modules import write_example
from tests.support.paths import EXAMPLES, ROOT


def test_a_user_publishes_updates_and_builds_with_the_public_names_alone(tmp_path, repository):
    registries = timoni.Registries()
    for version in ("1.0.0", "1.0.1"):
        timoni.push_module(registries, write_example(tmp_path / version, version), repository, version)
    assert timoni.list_versions(registries, repository) == ["latest", "1.0.1", "1.0.0"]

    source = (EXAMPLES / "fleet/bundles/shop.cue").read_text()
    source = source.replace("registry.example.com/modules/storefront", repository)
    (tmp_path / "shop.cue").write_text(
        source.replace("replicas: 2", "replicas: 2 @timoni(runtime:number:PODS)")
    )
    files = timoni.load_files(tmp_path, ["shop.cue"])
    files, _ = timoni.apply_changes(files, timoni.plan_updates(files, registries).changes)
    assert timoni.list_variables(files) == {"PODS": "number"}
    [instance] = timoni.evaluate_bundle(timoni.inject(files, {"PODS": "5"})).instances.values()

    modules = timoni.Modules(registries)
    module = modules.pull(instance.url, instance.version)
    build = modules.build(module, instance.name, instance.namespace, [instance.values])
    assert build.images == ["registry.example.com/images/storefront:2.4.1"]
    assert [item["spec"]["replicas"] for item in build.objects if item["kind"] == "Deployment"] == [5]
    assert [each.path for each in modules.imports(module)] == ["example.com/storefront/templates"]
    assert modules.default_values(module, [{"port": 81}]) == "{\n\tport: 81\n}"


def test_the_manuals_table_names_only_what_exists():
    rows = re.findall(r"^\| `.*? \| (.*) \|$", (ROOT / "docs/timoni-engine.md").read_text(), re.MULTILINE)
    names = re.findall(r"`([A-Za-z_]+)(?:\.(\w+))?[(`]", " ".join(rows))
    assert len(names) > 50
    for name, member in names:
        assert name in timoni.__all__
        assert not member or hasattr(getattr(timoni, name), member), f"{name}.{member}"
