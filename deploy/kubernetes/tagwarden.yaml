# The variables come from the Secret named tagwarden.
listen: 0.0.0.0:8480
publicUrl: https://tagwarden.example.com
state: /var/lib/tagwarden/state
database: ${DATABASE_URL}
nats: ${NATS_URL}
jetstream: {replicas: 3}
log: json
users:
  - {name: admin-1, token: "${ADMIN_TOKEN}", role: admin}
registries:
  - name: main
    host: registry.example.com
    webhook: {type: distribution, secret: "${HOOK_SECRET}"}
clusters:
  - name: this-cluster # With no kubeconfig, the pod's service account is used.
sources:
  - name: fleet
    git: https://git.example.com/platform/fleet.git
    auth: {token: "${FLEET_TOKEN}"}
    bundles: ["bundles/*.cue"]
    plugins: ["plugins/*.yaml"]
    cluster: this-cluster
    write: none
