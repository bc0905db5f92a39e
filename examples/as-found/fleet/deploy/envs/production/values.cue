bundle: instances: {
	storefront: values: replicas: 3
	backup: values: schedule:     "0 * * * *"
}
