package templates

#Config: {
	// The headline of the front page.
	headline: *"Welcome" | string
}

#Instance: {
	config: _

	objects: texts: {
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata:   config.metadata
		data: HEADLINE: config.headline
	}
}
