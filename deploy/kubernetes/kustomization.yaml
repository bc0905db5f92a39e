apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - access.yaml
  - gateway.yaml
  - workers.yaml
  # Add write-plugins.yaml for a cluster with `write: apply`.
images:
  - name: tagwarden
    newName: registry.example.com/tagwarden # Where you pushed the image that you built.
    newTag: latest
configMapGenerator:
  # Its name carries a hash, so changed settings restart the pods.
  - name: tagwarden
    namespace: tagwarden
    files: [tagwarden.yaml]
