# The settings of every Tagwarden container in compose.yaml.
listen: 0.0.0.0:8480
state: /var/lib/tagwarden/state
database: ${DATABASE_URL}
nats: ${NATS_URL}
log: json
users:
  - {name: admin-1, token: "${ADMIN_TOKEN}", role: admin}
registries:
  - name: main
    host: registry:5000            # what bundles pin
    aliases: ["localhost:5000"]    # what you push to
    plainHttp: true
    webhook: {type: distribution, secret: "${HOOK_SECRET}"}
sources:
  - name: fleet
    git: ${FLEET_GIT}
    auth: {token: "${FLEET_TOKEN}"}
    bundles: ["bundles/*.cue"]
    write: commit
