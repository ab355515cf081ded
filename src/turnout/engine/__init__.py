"""The engine executes a plan. Every part of it is given an `OwnedRun` (`run`) or a `StepContext` (`context`)."""
