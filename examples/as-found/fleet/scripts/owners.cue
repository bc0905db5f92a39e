// Read by the on-call rota, not by Timoni.
owners: {platform: "platform-team", shop: "shop-team"}
