import "example.com/fleet/shared"

bundle: {
	apiVersion: "v1alpha1"
	name:       "shop-staging"
	instances: {
		quota: {
			module: url: "file://../../modules/namespace"
			namespace: "staging"
		}
		storefront: {
			module: url: shared.webapp
			namespace: "staging"
		}
		checkout: {
			module: url: shared.webapp
			namespace: "staging"
		}
		search: {
			module: url: shared.webapp
			namespace: "staging"
		}
		backup: {
			module: url: "file://../../modules/backup"
			namespace: "staging"
		}
	}
}
