from tagwarden.pipeline.kube.permissions import compare_objects


def gained(old, new, neighbours=()):
    sides = [side if isinstance(side, list) else [side] for side in (old, new)]
    return compare_objects(*sides, neighbours, "apps").gained


def gains(old, new, neighbours=()):
    return {permission.value for permission in gained(old, new, neighbours)}
