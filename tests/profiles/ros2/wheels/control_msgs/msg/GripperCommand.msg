float64 position
float64 max_effort
