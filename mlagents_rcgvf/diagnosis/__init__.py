"""Why a run is stuck. All of this only observes, and draws from no shared random stream."""
