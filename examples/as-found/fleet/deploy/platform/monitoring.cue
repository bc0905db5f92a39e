import "example.com/fleet/shared"

bundle: {
	apiVersion: "v1alpha1"
	name:       "monitoring"
	instances: {
		"metrics": {
			module: url: shared.helmRelease
			namespace: "monitoring"
			values: {
				repository: shared.charts
				chart:      "metrics"
				account:    "installer"
			}
		}
		"logs": {
			module: url: shared.helmRelease
			namespace: "monitoring"
			values: {
				repository: shared.charts
				chart:      "logs"
				version:    ">=2.0.0 <4.0.0"
				account:    "installer"
			}
		}
	}
}
