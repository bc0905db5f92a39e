package shared

registry: "oci://registry.example.com/modules"

webapp:      "\(registry)/webapp"
helmRelease: "\(registry)/helm-release"
charts:      "https://charts.example.com"
