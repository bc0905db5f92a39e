from tests.bundles.support import MODULE_FILE, bundle, instance
from tests.support.waiting import wait_until


def test_one_commit_moves_a_shared_version_and_every_bundles_digest(world):
    old = world.push("1.0.0")
    module = f'url: "oci://{world.repository()}", version: pins.app, digest: "{old}"'
    header = 'import "corp.example/fleet/pins"'
    token = "token: string @timoni(runtime:string:TOKEN)"
    world.git.commit(
        {
            "cue.mod/module.cue": MODULE_FILE,
            "pins/pins.cue": 'package pins\n\napp: "1.0.0" @timoni(update:semver:1.x)\n',
            "bundles/a.cue": bundle(instance("a", module, token), header),
            "bundles/b.cue": bundle(instance("b", module), header),
            "bundles/notes.cue": 'owner: "platform"\n',
        }
    )
    world.start()

    new = world.push("1.0.1")
    applied = world.reaches("1.0.1", "applied")
    wait_until(lambda: {target.pin.digest for target in world.targets().values()} == {new})

    changed = world.git.git("show", "--name-only", "--format=", applied["commit"]).split()
    assert changed == ["bundles/a.cue", "bundles/b.cue", "pins/pins.cue"]
    assert not world.events("drift.detected")
