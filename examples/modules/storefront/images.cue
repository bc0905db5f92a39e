package main

values: image: {
	repository: *"registry.example.com/images/storefront" | string
	tag:        *"2.4.0" | string
}
