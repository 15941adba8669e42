package console

func routeCharts(api) {}
