package conn

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxNamedSuites bounds a line of the log, since a hello can offer thousands.
	maxNamedSuites = 24

	addRSACure = `the client can use only an RSA certificate, so give the brokers one beside their own with "holdfast init --rsa", ` +
		"or under Compose with HOLDFAST_RSA=true"
	changeClientCure = "turn on TLS 1.3, or TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 with the curve P-256, in the client"
)

// otherSuites are those that small TLS stacks offer, and that crypto/tls has no name for.
var otherSuites = map[uint16]string{
	0x0033: "TLS_DHE_RSA_WITH_AES_128_CBC_SHA",
	0x0039: "TLS_DHE_RSA_WITH_AES_256_CBC_SHA",
	0x003D: "TLS_RSA_WITH_AES_256_CBC_SHA256",
	0x0067: "TLS_DHE_RSA_WITH_AES_128_CBC_SHA256",
	0x006B: "TLS_DHE_RSA_WITH_AES_256_CBC_SHA256",
	0x008C: "TLS_PSK_WITH_AES_128_CBC_SHA",
	0x009E: "TLS_DHE_RSA_WITH_AES_128_GCM_SHA256",
	0x009F: "TLS_DHE_RSA_WITH_AES_256_GCM_SHA384",
	0x00A8: "TLS_PSK_WITH_AES_128_GCM_SHA256",
	0x00AE: "TLS_PSK_WITH_AES_128_CBC_SHA256",
	0x00FF: "TLS_EMPTY_RENEGOTIATION_INFO_SCSV",
	0x1304: "TLS_AES_128_CCM_SHA256",
	0x1305: "TLS_AES_128_CCM_8_SHA256",
	0xC024: "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA384",
	0xC028: "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA384",
	0xC0A8: "TLS_PSK_WITH_AES_128_CCM_8",
	0xC0AC: "TLS_ECDHE_ECDSA_WITH_AES_128_CCM",
	0xC0AE: "TLS_ECDHE_ECDSA_WITH_AES_128_CCM_8",
}

// explainMismatch adds what the client offered, and the cure, to the error of a handshake that found
// nothing in common. Any other error stays as it is. crypto/tls has only its words to tell them by.
func explainMismatch(err error, hello *tls.ClientHelloInfo) error {
	switch text := err.Error(); {
	case hello == nil:
		return err
	case strings.Contains(text, "no cipher suite supported by both"):
		cure := changeClientCure
		if slices.ContainsFunc(hello.CipherSuites, isUsableWithRSA) {
			cure = addRSACure + "; or " + cure
		}
		return fmt.Errorf("no cipher suite in common: the client offered [%s]; %s", nameSuites(hello.CipherSuites), cure)
	case strings.Contains(text, "support any of the certificate's signature algorithms") && slices.ContainsFunc(hello.SignatureSchemes, isRSAScheme):
		return fmt.Errorf("%w; %s", err, addRSACure)
	default:
		return err
	}
}

func isUsableWithRSA(id uint16) bool {
	return slices.ContainsFunc(tls.CipherSuites(), func(suite *tls.CipherSuite) bool {
		return suite.ID == id && strings.HasPrefix(suite.Name, "TLS_ECDHE_RSA_")
	})
}

func isRSAScheme(scheme tls.SignatureScheme) bool {
	return scheme == tls.PSSWithSHA256 || scheme == tls.PKCS1WithSHA256
}

func nameSuites(ids []uint16) string {
	var names []string
	for _, id := range ids[:min(len(ids), maxNamedSuites)] {
		name, isOther := otherSuites[id]
		if !isOther {
			name = tls.CipherSuiteName(id)
		}
		names = append(names, name)
	}
	if more := len(ids) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
