package envelope

import "strings"

type declared struct {
	id, tenant field[ID]
	encoding   field[string]
	version    string
}

func readProperties(properties []Property) (d declared) {
	hasVersion := false
	for _, p := range properties {
		switch p.Name {
		case PropertyID:
			id, err := messageID("the user property i", p.Value)
			d.id.add(id, err, idsDiffer)
		case PropertyTenant:
			tenant, err := tenantID("the user property t", p.Value)
			d.tenant.add(tenant, err, tenantsDiffer)
		case PropertyEncoding:
			if encoding := encodingName(p.Value); encoding != "" {
				d.encoding.add(encoding, nil, encodingsDiffer)
			}
		case PropertyVersion:
			if !hasVersion {
				d.version, hasVersion = p.Value, true
			}
		}
	}
	return d
}

func (d *declared) tenantError() *Error {
	if !d.tenant.seen {
		return broken(MissingTenant, "the message has no user property t; set it to the tenant, an integer or a UUID, which is never read from the payload")
	}
	return d.tenant.err
}

func encodingName(sent string) string {
	trimmed := strings.TrimSpace(sent)
	for _, name := range [...]string{Gzip, Identity, ""} {
		if strings.EqualFold(trimmed, name) {
			return name
		}
	}
	return sent
}

func idsDiffer(first, second ID) *Error {
	return broken(BadID, "the message has two IDs, %s and %s; send i once", first, second)
}

func tenantsDiffer(first, second ID) *Error {
	return broken(BadTenant, "the message has two tenants, %s and %s; send the user property t once", first, second)
}

func encodingsDiffer(first, second string) *Error {
	return broken(BadEncoding, "the message has two encodings, %s and %s; send the user property e once", quote(first), quote(second))
}
