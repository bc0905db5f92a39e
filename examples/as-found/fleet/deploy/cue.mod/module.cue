module: "example.com/fleet"
language: version: "v0.12.0"
