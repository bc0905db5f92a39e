module: "example.com/storefront"
language: version: "v0.12.0"
