package testenv

// RestartAsNewReplicaSet does what MongoDB's manual prescribes for restoring a snapshot of the files. The server
// keeps its documents, and gets an oplog that knows nothing of them. It must be from StartMongod.
func (m *Mongod) RestartAsNewReplicaSet() {
	m.t.Helper()
	m.Stop()
	m.kind = standalone
	m.Start()
	client, err := connectDirectly(m.Addr())
	if err == nil {
		err = client.Database("local").Drop(m.t.Context())
		disconnect(client)
	}
	m.Stop()
	m.kind = replicaSet
	if err == nil {
		err = m.launch(true)
	}
	if err != nil {
		m.t.Fatal(err)
	}
}
