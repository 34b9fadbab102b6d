package batch

// Work is what the snapshots show to be left to do for one object.
type Work struct {
	// Revokes is true if a token or a right has to go, and Changes if something has to be made or repaired.
	Revokes, Changes bool
	// Failing is true if the last attempt at just this failed, and BackingOff if it is too soon for the next.
	Failing, BackingOff bool
	// CheckDue is true in the object's slot of each verifyInterval.
	CheckDue bool
}

// Priority is how soon the work is done.
func (w Work) Priority() Priority {
	switch {
	case w.Failing:
		return Retry
	case w.Revokes:
		return Revocation
	case w.Changes:
		return Change
	default:
		return Check
	}
}

// Pending reports whether there is more to do than a check.
func (w Work) Pending() bool { return w.Priority() != Check }

// Skip is why the object gets no job in this run. It is empty if it does.
func (w Work) Skip() string {
	switch {
	case w.BackingOff:
		return "the last attempt failed, and it is too soon for the next"
	case !w.Pending() && !w.CheckDue:
		return "nothing is due"
	default:
		return ""
	}
}
