"""The demo's steps. Each is a public command, and all that is printed under one is its real output."""

import shutil

from tagwarden.commands.demo.stage import Stage
from tagwarden.commands.output import say

HOST = "metrics.vendor.example"


def tell(stage: Stage) -> None:
    _set_up(stage)
    _modules(stage)
    _plugin(stage)
    _blueprint(stage)
    _heading("The audit trail, and its hash chain")
    stage.tagwarden("audit", "log")
    stage.tagwarden("audit", "verify")


def invite(stage: Stage) -> None:
    waiting = stage.await_update("inventory-plugin", "1.1.0", "pending")
    link = stage.tagwarden("console", f"/updates/{waiting}", shown=False).strip()
    _heading("It is still running, with an approval waiting")
    say(f"Console, signed in as security-1:  {link}")
    say(f"Commands:  export TAGWARDEN_SERVER={stage.url} TAGWARDEN_TOKEN={stage.token}")
    say(f"Registry:  {stage.host}")
    say(f"Settings, git repository and examples:  {stage.folder}")
    say("Ctrl-C stops it and removes that folder.")


def _set_up(stage: Stage) -> None:
    _heading(
        f"A registry runs at {stage.host}. A git repository pins a module, a plugin and a blueprint's plugin"
    )
    stage.lay_out_fleet()
    for push in (_push_module, _push_plugin, _push_blueprint_plugin):
        push(stage, "1.0.0", shown=False)
    stage.start_tagwarden()
    stage.tagwarden("targets")


def _modules(stage: Stage) -> None:
    _heading("1. A harmless version is committed by itself")
    _push_module(stage, "1.0.1")
    stage.tagwarden("updates", "show", stage.await_update("storefront", "1.0.1", "applied"))

    _heading("2. A version that newly reads Secrets waits for a person")
    _push_module(stage, "1.1.0")
    id = stage.await_update("storefront", "1.1.0", "pending")
    stage.tagwarden("updates", "show", id)
    stage.tagwarden("approve", id, "-m", "it serves each tenant from its own certificate")
    stage.await_update("storefront", "1.1.0", "applied")
    stage.git("show", "--format=%B", "--unified=0")

    _heading("3. A version that does not build with the bundle's values is blocked")
    _push_module(stage, "1.2.0")
    stage.tagwarden("updates", "show", stage.await_update("storefront", "1.2.0", "blocked"))


def _plugin(stage: Stage) -> None:
    _heading("4. A plugin asks for a new host. Later, an auditor asks who may reach it")
    _push_plugin(stage, "1.1.0")
    id = stage.await_update("bank-feed", "1.1.0", "pending")
    stage.tagwarden("updates", "show", id)
    stage.tagwarden("approve", id, "-m", "usage figures only, as the contract says")
    stage.wait(lambda: stage.items("/permissions", kind="egress", value=f"{HOST}:*"), "the plugin's commit")
    stage.tagwarden("audit", "permissions", "--kind", "egress", "--value", f"{HOST}:*")


def _blueprint(stage: Stage) -> None:
    _heading("5. A blueprint's plugin moves an operation from the host to the manager")
    _push_blueprint_plugin(stage, "1.1.0")
    stage.tagwarden("updates", "show", stage.await_update("inventory-plugin", "1.1.0", "pending"))


def _push_module(stage: Stage, version: str, shown: bool = True) -> None:
    modules = stage.folder / "modules"
    if (changes := modules / "changes" / version).exists():
        shutil.copytree(changes, modules / "storefront", dirs_exist_ok=True)
    reference = f"oci://{stage.host}/modules/storefront:{version}"
    stage.tagwarden("module", "push", "modules/storefront", reference, shown=shown)


def _push_plugin(stage: Stage, version: str, shown: bool = True) -> None:
    reference = f"{stage.host}/plugins/bank-feed:{version}"
    stage.tagwarden("plugin", "push", f"plugins/bank-feed/{version}.yaml", reference, shown=shown)


def _push_blueprint_plugin(stage: Stage, version: str, shown: bool = True) -> None:
    folder, repository = (
        f"blueprint-plugins/inventory-plugin/{version}",
        f"{stage.host}/cloudify/inventory-plugin",
    )
    stage.tagwarden("blueprint", "push-plugin", folder, repository, shown=shown)


def _heading(text: str) -> None:
    say()
    say(f"== {text}", bold=True)
