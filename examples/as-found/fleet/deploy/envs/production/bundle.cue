import "example.com/fleet/shared"

bundle: {
	apiVersion: "v1alpha1"
	name:       "shop-production"
	instances: {
		quota: {
			module: url: "file://../../modules/namespace"
			namespace: "production"
		}
		storefront: {
			module: url: shared.webapp
			namespace: "production"
		}
		checkout: {
			module: url: shared.webapp
			namespace: "production"
		}
		search: {
			module: url: shared.webapp
			namespace: "production"
		}
		backup: {
			module: url: "file://../../modules/backup"
			namespace: "production"
		}
	}
}
