bundle: instances: {
	quota: values: pods: 10
	checkout: values: secrets: {
		PAYMENT_TOKEN: string @timoni(runtime:string:PAYMENT_TOKEN)
	}
}
