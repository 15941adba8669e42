//go:build long

package console

func (f fixture) ratesWhilePruning() {
	f.evaluate(`const rates = new (await import('/assets/pages/rates.js')).Rates();
		const report = (second, store) => ({ at: new Date(second * 1000).toISOString(), brokers: [], routes: [], store: { state: 'up', duplicates: 0, inbox: 0, ...store } });
		rates.add(report(1, { messages: 100, pruned: 0, failed: 9, prunedFailed: 0 }));
		rates.add(report(2, { messages: 60, pruned: 50, failed: 2, prunedFailed: 9 }));
		window.rates = rates.latest`)
	f.until("rates.stored === 10 && rates.processed === 12")
}
