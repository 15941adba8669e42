//go:build long

package console

// shares runs while the hostile client is its tenant's largest holder on broker b.
func (f fixture) shares() {
	f.open("/", "Tenants", "Largest holder", "system", markup)
	f.inspect("overview-tenants")

	// The page gets a refusal, more tenants than it shows, and brokers that report no memory.
	f.evaluate(`const ask = fetch; window.fetch = async (...request) => {
		const report = await (await ask(...request)).json();
		if (!report.brokers) return Response.json(report);
		const share = { broker: 'a', tenant: '', time: 0.625, memoryBytes: 3 << 20, memory: 0.25 };
		const refused = { ...share, tenant: '9', holder: ` + quote(hostileID) + `, holderBytes: 2 << 20, refusing: 'full' };
		return Response.json({ ...report, brokers: report.brokers.map(({ memory, ...rest }) => rest), tenants: [refused, ...Array(11).fill(share)] });
	}`)
	f.press("Overview", "")
	f.sees("9 refused", hostileShown, "anonymous", "62.5%", "3 MiB (25%)", "largest 10 of the 12")
	f.lacks("undefined", "NaN")
	f.inspect("overview-refused")
}
