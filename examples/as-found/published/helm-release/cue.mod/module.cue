module: "example.com/helm-release"
language: version: "v0.12.0"
