package site

// MetricsAddress is the host and port at which the node serves its metrics.
func (n *Node) MetricsAddress() string { return n.monitor }
