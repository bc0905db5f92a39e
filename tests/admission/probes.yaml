# Each expression is evaluated for each text, each schema is tried with each value, and each format with each
# text. The API server supplies the expected results.
texts: [
  "", " ", a, A, abc, " a b\u00a0", "a,b,,c", "héllo wörld", "\U0001F600x", "a\nb", "a\"b\\", true_, "true", "T",
  "0", "-0", "+5", "007", "10", "1_0", "0x10", "1.0", "1.5", ".5", "5.", "1e3", "1E-2", "1e21", "1234567.5", "inf", "NaN",
  "9223372036854775807", "9223372036854775808", "-9223372036854775808", "18446744073709551616", "١٢",
  1k, 1K, 1Ki, 1.5Gi, 1.5k, 1000m, 0.1n, -500m, 8Ei, 1Pi, 100Ti, 1E, 10E, 1e, "+", ".", Ki, m, 1 Gi, 1ki, 1e+3, "1.G",
  1h, 1h30m, -1.5s, 1ns, 1µs, .5h, 1d, 3 days, 2 weeks, 1hr, 5 Minutes, 1y, 2562048h, 1h-1m, P1D, x1s,
  "2024-02-29", "2023-02-29", "2024-1-1", "2024-02-29T23:59:59Z", "2024-03-10T01:30:00.123456789-08:00",
  "2024-02-29t10:00:00z", "2024-02-29T10:00:00", "2024-02-29 10:00:00Z", "2024-02-29T24:00:00Z",
  "2024-02-29T23:59:60Z", "0001-01-01T00:00:00Z", "2024-02-29T10:00:00+0100", "2024-02-29T10:00:00,5Z",
  Europe/Paris, UTC, "+05:30", "-00:30", Nowhere/City,
  10.0.0.1, 010.0.0.1, 256.0.0.1, 0.0.0.0, 127.0.0.9, 169.254.1.1, 224.0.0.5, 224.0.1.5, 255.255.255.255, 1.2.3,
  "::", "::1", "fe80::1", "fe80::1%eth0", "ff02::1", "2001:DB8::1", "2001:db8:0:0:1:0:0:1", "::ffff:1.2.3.4",
  "::ffff:102:304", "::1.2.3.4", "::ffff:01.2.3.4", "00001::1", "1:2:3:4:5:6:7::",
  10.0.0.0/8, 10.1.2.3/8, 10.0.0.0/08, 10.0.0.0/33, 0.0.0.0/0, 010.0.0.0/8, "2001:db8::/32", "::ffff:1.2.3.4/120", 10.0.0.0/,
  "https://example.com", "HTTPS://u:p@Example.com:8443/a b/%2f?x=1&x=2&y&z=%zz&a;b=1#top", "http://[::1]:80/", "http://[::1",
  "http://a:b/", "http://a:/", "http://a b/", "http://a/%zz", "http://a#f", "http://a/#f", "http:///p", "http://é.com/é",
  "http://%41/", /path, //host/path, "/a?b=c+d", "mailto:a@b.c", "*", ":x", "a:b:c", "http:", "http://a/[x]|y", "oci://a:1:2/b",
  1.2.3, v1.2.3, "1.2", v1, 01.2.3, 1.2.3-rc.1, 1.2.3-01, 1.2.3+b.01, 1.2-rc, 1.2.03-x, 1.2.3-, 1.2.3.4, "1..3", "1.2.3\n", 1.2.-x,
  a.b, a.example.com, a-, a--, a-b-c, -a, a_b, 1a, a.b., a.1, xn--a.com, a/b, a/b/c, /b, a/, A.b/c, é.com, a+b.com, A-,
  a@b, a.b@c.d, a..b@c, "A B <a@b.c>", "<a@b>", "\"a b\"@c", a@b@c, "a@", "a@b (c)", "a@[1.2.3.4]", "é@b", " a@b ", "a@b.",
  "00:00:5e:00:53:01", 00-00-5E-00-53-01, 0000.5e00.5301, "00:00:5e:00:53:01:02:03", "00:00-5e:00:53:01", 00005e005301,
  123e4567-e89b-42d3-a456-426614174000, 123E4567E89B32D3C456426614174000, 123e4567-e89b-52d3-8456-426614174000,
  507f1f77bcf86cd799439011, 0-321-75104-3, "0321751044", 978-0321751041, 080442957X, 4111 1111 1111 1111, "4111111111111112",
  111-11-1111, "111111111", "#fff", ffffff, "rgb(0, 128,255)", "rgb(0,0,256)", "rgb(01,0,0)", YQ==, YQ, "+/+/", "-_-_", "YQ==\n",
]

expressions:
  - "[size(self), size(bytes(self)), self.indexOf('b'), self.lastIndexOf('1'), self.indexOf(''), self.lastIndexOf('')]"
  - self.indexOf('1', 2)
  - self.indexOf('', 2)
  - self.lastIndexOf('1', 2)
  - self.lastIndexOf('', 2)
  - self.charAt(1)
  - self.substring(2)
  - self.substring(1, 3)
  - "[self.trim(), self.lowerAscii(), self.upperAscii(), strings.quote(self)]"
  - "[self.split(','), self.split(''), self.split('.', 2), self.split('', 2), self.split('.', 0), self.split('.', -1)]"
  - "[self.replace('', '-'), self.replace('.', '', 1), self.replace('1', 'x', 0), self.replace('', '-', 2)]"
  - "[self.findAll('[a-z]*'), self.findAll('(1)(.)'), self.findAll('.', 2), self.findAll('.', 0), self.findAll('\\\\b')]"
  - "[self.find('\\\\d+$'), self.find('^x?')]"
  - "[self < 'b', self >= '1', self.contains(''), self in ['a', 'A'], self in {'a': 1}, matches(self, '^.$')]"
  - "'%x %X'.format([self, bytes(self)])"
  - int(self)
  - uint(self)
  - bool(self)
  - string(double(self))
  - "[double(self)]"
  - int(double(self))
  - uint(double(self))
  - "'%f %.0f %.2f %s'.format([double(self), double(self), double(self), double(self)])"
  - "'%d %b %o %x'.format([int(self), int(self), int(self), int(self)])"
  - "[int(self) / 3, int(self) % -3, -7 / int(self)]"
  - "'%e'.format([double(self)])"
  - -int(self)
  - int(self) * 2
  - int(self) % -1
  - uint(self) - 6u
  - string(1.0 / double(self))
  - "[int(self) < 5.5, double(self) > 5, int(self) <= 5u, dyn(int(self)) == 5.0]"
  - "[1, 2][int(self)]"
  - "[string(duration(self)), string(duration(self).getHours()), string(duration(self).getSeconds())]"
  - duration(self).getMilliseconds()
  - "[duration(self), duration('1s')].sum()"
  - "[string(timestamp(self) + duration('1ns') - timestamp('2024-01-01T00:00:00Z')), string(int(timestamp(self)))]"
  - "[timestamp(self).getDayOfYear(), timestamp(self).getDate(), timestamp(self).getDayOfMonth(), timestamp(self).getHours()]"
  - "[timestamp(self).getFullYear(), timestamp(self).getDayOfWeek(), timestamp(self).getMilliseconds()]"
  - string(timestamp(self))
  - string(timestamp(self) - duration('1s'))
  - "[timestamp('2024-07-01T00:10:00Z').getHours(self), timestamp('2024-07-01T00:10:00Z').getMinutes(self)]"
  - "[isQuantity(self), isIP(self), isCIDR(self), isURL(self), isSemver(self), isSemver(self, true)]"
  - "[sign(quantity(self)), quantity(self).compareTo(quantity('1k')), quantity(self) == quantity('1000') ? 1 : 0]"
  - quantity(self).asInteger()
  - quantity(self).add(quantity('500m')).isInteger()
  - quantity(self).sub(2).asInteger()
  - quantity(self).asApproximateFloat() > 1.2
  - "[ip(self).isGlobalUnicast(), ip(self).isLoopback(), ip(self).isUnspecified(), ip.isCanonical(self)]"
  - "[ip(self).isLinkLocalUnicast(), ip(self).isLinkLocalMulticast(), type(ip(self)) == net.IP]"
  - string(ip(self))
  - "[string(cidr(self)), string(cidr(self).masked()), string(cidr(self).ip())]"
  - cidr('10.0.0.0/8').containsIP(self)
  - "[cidr(self).containsCIDR('10.9.0.0/16'), cidr('10.0.0.0/8').containsCIDR(self), cidr(self).containsIP(ip('::1'))]"
  - "[url(self).getScheme(), url(self).getHost(), url(self).getHostname(), url(self).getPort(), url(self).getEscapedPath()]"
  - url(self).getQuery()
  - "[semver(self, true).major(), semver(self, true).patch(), semver(self, true).compareTo(semver('1.2.3'))]"
  - semver(self) == semver('1.2.3')
  - size(format.dns1123Label().validate(self).orValue([]))
  - size(format.dns1123Subdomain().validate(self).orValue([]))
  - size(format.dns1035Label().validate(self).orValue([]))
  - size(format.dns1123LabelPrefix().validate(self).orValue([]))
  - size(format.dns1035LabelPrefix().validate(self).orValue([]))
  - size(format.dns1123SubdomainPrefix().validate(self).orValue([]))
  - size(format.qualifiedName().validate(self).orValue([]))
  - size(format.labelValue().validate(self).orValue([]))
  - "[format.uri().validate(self).hasValue(), format.uuid().validate(self).hasValue(), format.byte().validate(self).hasValue()]"
  - "[format.date().validate(self).hasValue(), format.datetime().validate(self).hasValue()]"
  - "[[size(self), 3].min(), [size(self), 3].max(), [size(self), 3].first().value()]"
  - "[[1, size(self)].isSorted(), sets.equivalent([self, 'a'], ['a']), optional.ofNonZeroValue(self).hasValue()]"
  - "{'a': {'b': 1}}[?self].optFlatMap(m, m.?b).orValue(-1)"
  - "size({?'k': {'a': 1}[?self]})"
  - optional.unwrap([optional.of(self), optional.none()])
  - "[self, '1'].all(x, int(x) > 1)"
  - "[self, '1'].exists_one(x, int(x) == 1)"
  - "[self, 'b'].transformMap(i, v, v != 'a', v + v)"
  - "[self, 'a'].transformMapEntry(i, v, {v: i})"

formats: [
  bsonobjectid, byte, cidr, creditcard, date, date-time, datetime, duration, email, hexcolor, hostname, ipv4, ipv6, isbn,
  isbn10, isbn13, mac, password, rgbcolor, ssn, uri, uuid, uuid3, uuid4, uuid5, k8s-short-name, int32, unheard-of,
]

values: [
  null, true, 0, 1, -3, 6, 1.0, 0.3, -0.3, 2.5, 3000000000, 9223372036854775808, 1.0e+40, "", a, abcd, 5%, A,
  "2024-02-29T10:00:00Z", "+/+/", 2 days,
  [], [null], [1], [1, 1.0], [1, 1, 1], [true, 1], [a, b, a], [null, null], [[1], [1.0]], [{}], [{}, {}], [null, {}],
  [{a: 1}, {a: 1, b: x}], [{a: 1}, {a: 1.0}], [{a: 1, b: x}, {a: 2, z: 1}], [{a: null}], [{a: 1}, 7],
  {}, {a: 1}, {a: 9}, {a: null}, {a: x}, {b: x}, {b: long}, {a: 1, b: x}, {a: 9, b: long, c: 1}, {a: {z: 1}}, {a: [1, 1]},
  {a.b: 9, c-d: 1}, {a: [{z: 1}]}, {a: {}},
  {apiVersion: v1, kind: Pod}, {apiVersion: "", kind: ""}, {apiVersion: 1, kind: Pod}, {apiVersion: null, kind: Pod},
  {apiVersion: v1, kind: Pod, metadata: null}, {apiVersion: v1, kind: Pod, metadata: 1},
  {apiVersion: v1, kind: 9_, metadata: {name: .., generateName: "%", namespace: A, z: 1, generation: -1}},
  {a: {apiVersion: v1, metadata: {labels: {"a b": "c d"}, z: 1}}},
]

schemas:
  - {type: boolean, enum: [true]}
  - {type: integer, format: int32}
  - {type: integer, format: int64, minimum: 1, maximum: 5, exclusiveMaximum: true}
  - {type: integer, multipleOf: 3}
  - {type: integer, enum: [1, 6]}
  - {type: integer, minimum: 0.5, maximum: 5.5}
  - {type: number, minimum: 0.5, maximum: 1.5, exclusiveMinimum: true}
  - {type: number, multipleOf: 0.1}
  - {type: number, multipleOf: 2.5}
  - {type: number, format: float, enum: [1, 2.5]}
  - {type: string, minLength: 2, maxLength: 3, pattern: ^a}
  - {type: string, nullable: true, enum: [a, A, null]}
  - {type: string, format: date-time}
  - {type: string, format: unheard-of}
  - {type: string, default: a, enum: [a, A]}
  - {type: string, format: byte, maxLength: 9, x-kubernetes-validations: [{rule: size(self) == 3}]}
  - {type: string, format: duration, x-kubernetes-validations: [{rule: "self == duration('48h')"}]}
  - {x-kubernetes-int-or-string: true, nullable: true, pattern: "%$", minimum: 1}
  - {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], maxLength: 2}
  - {x-kubernetes-int-or-string: true, allOf: [{anyOf: [{type: integer}, {type: string}]}, {maximum: 3}]}
  - {x-kubernetes-int-or-string: true, x-kubernetes-validations: [{rule: self > 0}]}
  - {x-kubernetes-int-or-string: true, x-kubernetes-validations: [{rule: type(self) == int}]}
  - {type: integer, x-kubernetes-validations: [{rule: self != 2}, {rule: self > 0}]}
  - {x-kubernetes-preserve-unknown-fields: true, minProperties: 1, maxItems: 1}
  - {type: array, minItems: 1, maxItems: 2, items: {type: integer}}
  - {type: array, items: {type: integer, default: 1}, x-kubernetes-list-type: set}
  - {type: array, items: {x-kubernetes-preserve-unknown-fields: true}, x-kubernetes-list-type: set}
  - {type: array, items: {type: integer, nullable: true, x-kubernetes-validations: [{rule: self > 1}]}}
  - {type: array, items: {type: number}, maxItems: 5, x-kubernetes-validations: [{rule: self.sum() > 1.5}]}
  - {type: array, x-kubernetes-preserve-unknown-fields: true, items: {type: object, properties: {a: {type: object}}}}
  - type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [a]
    items: {type: object, required: [a], properties: &pair {a: {type: integer}, b: {type: string}}}
  - type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [a, b]
    items: {type: object, required: [a], properties: {a: {type: number}, b: {type: string, default: x}}}
  - {type: object, minProperties: 1, maxProperties: 2, required: [a], additionalProperties: {type: integer, maximum: 5}}
  - {type: object, additionalProperties: true}
  - {type: object, additionalProperties: false}
  - {type: object, additionalProperties: {type: integer, default: 9, x-kubernetes-validations: [{rule: self < 5}]}}
  - {type: object, additionalProperties: {type: array, items: {type: integer}, x-kubernetes-list-type: set}}
  - type: object
    additionalProperties: {type: integer, nullable: true}
    x-kubernetes-validations: [{rule: has(self.a), fieldPath: "['a.b']"}, {rule: size(self) > 1, fieldPath: .a}]
  - {type: object, additionalProperties: {type: object, properties: {z: {type: integer, default: 1, enum: [1]}}}}
  - {type: object, additionalProperties: &embedded {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}
  - *embedded
  - {type: object, x-kubernetes-embedded-resource: true, properties: *pair}
  - {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: object}}}
  - {type: object, properties: *pair, enum: [{a: 1}]}
  - {type: object, properties: *pair, oneOf: [{required: [a]}, {required: [b]}]}
  - {type: object, properties: *pair, anyOf: [{required: [c]}, {properties: {a: {maximum: 0}}, required: [a]}]}
  - {type: object, properties: *pair, oneOf: [{properties: {b: {maxLength: 0}}, required: [b]}, {properties: {a: {maximum: 0}}, required: [a]}]}
  - {type: object, properties: *pair, anyOf: [{required: [c]}, {allOf: [{required: [a]}, {required: [b]}]}, {not: {required: [a]}, minProperties: 2}]}
  - {type: object, properties: *pair, required: [a], allOf: [{required: [a]}, {properties: {b: {enum: [x]}}}]}
  - {type: object, properties: *pair, not: {anyOf: [{required: [a]}, {required: [b]}]}}
  - {type: string, oneOf: [{pattern: ^b}, {format: ipv4}, {maxLength: 0}]}
  - {type: string, allOf: [{minLength: 2}, {pattern: b}, {pattern: c}]}
  - type: object
    properties: {a.b: {type: integer}, c-d: {type: number}, a: {type: integer, nullable: true}}
    x-kubernetes-validations:
      - {rule: "self.?c__dash__d.orValue(0.0) / 2.0 < 0.4", fieldPath: "['a.b']", reason: FieldValueForbidden}
      - {rule: self.a > 1, messageExpression: "''", message: small}

metadata:
  - {name: null, generateName: a-}
  - {name: null, generateName: A-}
  - {name: null, generateName: a.}
  - {name: "", generateName: ""}
  - {name: a/b}
  - {name: ..}
  - {generateName: A_}
  - {name: 7}
  - {labels: {a: null, "": "", /a: -, A.b/c: x}}
  - {labels: [a]}
  - {annotations: {A.b/c: x, "a b": y}}
  - {annotations: {a: 1}}
  - {finalizers: [a, "a b", orphan, foregroundDeletion]}
  - {finalizers: [null]}
  - {ownerReferences: [{}, {apiVersion: a/, kind: K, name: n, uid: u, z: 1}]}
  - {ownerReferences: [{apiVersion: v1, kind: Event, name: n, uid: u, controller: true}, {apiVersion: v1, kind: K, name: m, uid: v, controller: true}]}
  - {creationTimestamp: null, generation: -1, selfLink: x}
  - {creationTimestamp: yesterday}
  - {generation: 1.5}
  - {Name: x, clusterName: y}

# The old value is stored under a schema that allows anything; then each value replaces each other one.
updates:
  - schema: {type: object, required: [c], properties: {a: {type: integer, maximum: 5}, b: {type: string, maxLength: 1}, c: {type: integer, x-kubernetes-validations: [{rule: self > 1}]}}}
    values: [{a: 9}, {a: 9, b: x}, {a: 9, b: long, c: 1}, {a: 8, b: long, c: 1}, {a: 1, c: 0}]
  - schema: {type: object, properties: *pair, allOf: [{properties: {a: {maximum: 5}}}], oneOf: [{required: [a]}, {required: [b]}]}
    values: [{a: 9}, {a: 9, b: x}, {a: 9, b: y}, {b: x}]
  - schema: {type: array, maxItems: 5, items: {type: integer, maximum: 5, x-kubernetes-validations: [{rule: self != 2}]}, x-kubernetes-list-type: set, x-kubernetes-validations: [{rule: "oldSelf + self == self"}]}
    values: [[9, 2], [2, 9], [9, 2, 1], [1, 1], [3, 3]]
  - schema:
      type: array
      maxItems: 2
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [b]
      x-kubernetes-validations: [{rule: self == oldSelf}, {rule: size(self) < 2, reason: FieldValueForbidden}]
      items:
        type: object
        required: [b]
        properties: {a: {type: integer, maximum: 5}, b: {type: string, maxLength: 5}}
        x-kubernetes-validations: [{rule: self.a >= oldSelf.a}, {rule: "oldSelf.hasValue() || self.b == 'x'", optionalOldSelf: true}]
    values: [[{a: 9, b: x}, {a: 1, b: y}], [{a: 1, b: y}, {a: 9, b: x}], [{a: 9, b: x}], [{b: x}], [{a: 0, b: y}, {a: 8, b: x}]]
  - schema: {type: object, properties: {a: {type: integer, nullable: true, x-kubernetes-validations: [{rule: self == oldSelf}]}, b: {type: string, default: x, x-kubernetes-validations: [{rule: self == oldSelf}]}}, x-kubernetes-validations: [{rule: self.a > 1}]}
    values: [{}, {a: null}, {a: 1}, {a: 2, b: x}, {a: 2, b: y}]
