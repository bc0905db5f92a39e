module: "example.com/webapp"
language: version: "v0.12.0"
