package record

import "time"

// RestoreGrace is how long something that a restore has brought back waits for its source.
const RestoreGrace = 10 * time.Minute

// JustArrived reports whether an object that was created then may be part of a restore that is still going on.
func JustArrived(createdAt, now time.Time) bool { return now.Sub(createdAt) < RestoreGrace }
