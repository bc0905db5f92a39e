apiVersion: openfief.io/v1alpha1
kind: Plugin
metadata:
  name: bank-feed
  namespace: openfief
  annotations:
    tagwarden/update: "semver:1.x"
spec:
  image: registry.example.com/plugins/bank-feed@sha256:eab164a84e51b7c821807e4cf5a0a7c0f2561ae2379582ac7303bb3ef6c8b4d7
  config:
    region: eu
  # A copy of the image's label, which Tagwarden keeps in step with the image.
  manifest:
    capabilities:
      - connector
    egress:
      - api.bank.example
    secrets:
      - name: bank-token
        mountPath: /etc/bank
    dataTiers:
      - transactions
    configSchema:
      type: object
      properties:
        region:
          enum: [eu, us]
      required: [region]
---
apiVersion: openfief.io/v1alpha1
kind: PluginGrant
metadata:
  name: bank-feed
  namespace: openfief
spec:
  capabilities:
    - connector
  egress:
    - api.bank.example # The bank's own API.
  secrets:
    - bank-token
  dataTiers:
    - transactions
