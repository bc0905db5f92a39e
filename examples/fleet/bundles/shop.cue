bundle: {
	apiVersion: "v1alpha1"
	name:       "shop"
	instances: storefront: {
		module: {
			url:     "oci://registry.example.com/modules/storefront"
			version: "1.0.0" @timoni(update:semver:1.x)
		}
		namespace: "shop"
		values: {
			replicas: 2
			greeting: "Fresh every morning"
		}
	}
}
