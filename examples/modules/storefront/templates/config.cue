package templates

#Config: {
	moduleVersion!: string
	metadata: {
		name!:      string
		namespace!: string
		labels: {
			"app.kubernetes.io/name":    name
			"app.kubernetes.io/version": moduleVersion
			[string]:                    string
		}
	}

	// How many pods serve the shop.
	replicas: *1 | int & >=0

	// The port of the Service.
	port: *80 | int & >0 & <=65535

	// The container image. Its defaults are in images.cue.
	image: {
		repository!: string
		tag!:        string
		digest:      *"" | string

		// +nodoc
		reference: [if digest != "" {"\(repository):\(tag)@\(digest)"}, "\(repository):\(tag)"][0]
	}
}

#Instance: {
	config: #Config
	objects: [string]: {...}
}
