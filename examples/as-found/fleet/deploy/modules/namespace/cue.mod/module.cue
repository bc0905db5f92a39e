module: "example.com/namespace"
language: version: "v0.12.0"
