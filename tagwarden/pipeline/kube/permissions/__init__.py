"""What a set of Kubernetes objects is allowed to do, and what a change to it gains."""

from tagwarden.pipeline.kube.permissions.survey import compare_objects, permissions_of, shared_objects

__all__ = ["compare_objects", "permissions_of", "shared_objects"]
