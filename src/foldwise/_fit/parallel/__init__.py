"""The one way to run work, be it fits or replicates: `spread` a `Backlog` over the joblib backend in force."""
