bundle:
  instances:
    checkout:
      values:
        secrets:
          PAYMENT_TOKEN: ENC[AES256_GCM,data:bWFkZSB1cA==,iv:bm90IGFuIGl2,tag:bm8gdGFn,type:str]
          MERCHANT_ID: ENC[AES256_GCM,data:bWFkZQ==,iv:bm90IGFuIGl2,tag:bm8gdGFn,type:int]
sops:
  lastmodified: "2026-01-12T09:30:00Z"
  mac: ENC[AES256_GCM,data:bm8gbWFj,iv:bm90IGFuIGl2,tag:bm8gdGFn,type:str]
  encrypted_regex: ^values$
  version: 3.9.0
