package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"math/big"
	"strings"
	"time"
)

// Our serial numbers say when they were issued, which NotBefore does not, since it is backdated:
//
//	"HFS" | version 1 | Unix nanoseconds, 8 bytes | 8 random bytes
const (
	serialMark  = "HFS\x01"
	serialBytes = 20
	// maxSerialDigits leaves room for CAs that exceed the 20 bytes of RFC 5280.
	maxSerialDigits = 128
)

func newSerial(issued time.Time) *big.Int {
	serial := binary.BigEndian.AppendUint64([]byte(serialMark), uint64(issued.UnixNano()))
	random := make([]byte, serialBytes-len(serial))
	_, _ = rand.Read(random) // it never fails
	return new(big.Int).SetBytes(append(serial, random...))
}

// IssuedAt is exact for our certificates. For another CA's it is the start of their validity.
func IssuedAt(certificate *x509.Certificate) time.Time {
	serial := certificate.SerialNumber.Bytes()
	if rest, ours := bytes.CutPrefix(serial, []byte(serialMark)); ours && len(serial) == serialBytes {
		return time.Unix(0, int64(binary.BigEndian.Uint64(rest))).UTC()
	}
	return certificate.NotBefore.UTC()
}

// SerialOf spells a serial number as lists and revocations do.
func SerialOf(certificate *x509.Certificate) string { return certificate.SerialNumber.Text(16) }

// ParseSerial reads a hexadecimal serial number as openssl, browsers or "certs list" print it.
func ParseSerial(text string) (string, error) {
	digits := strings.NewReplacer(":", "", " ", "").Replace(strings.ToLower(strings.TrimSpace(text)))
	digits = strings.TrimPrefix(strings.TrimPrefix(digits, "serial="), "0x")
	if len(digits) <= maxSerialDigits && !strings.ContainsAny(digits, "+-") {
		if serial, ok := new(big.Int).SetString(digits, 16); ok {
			return serial.Text(16), nil
		}
	}
	return "", fmt.Errorf(`%.64q is not a serial number; give it in hexadecimal, as "holdfast certs list --json" or "openssl x509 -serial" prints it`, text)
}
