"""Looking without changing anything: status, the asset checks, and trying a source."""
