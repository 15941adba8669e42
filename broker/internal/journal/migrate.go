package journal

import "fmt"

// migration puts its changes in the journal's batch, which commits them together with the new
// version. One that is too large for a batch commits on the way, and must then be safe to repeat.
type migration func(*Journal) error

// migrations lead from each format to the next. The folder's lock keeps other processes out.
var migrations = [FormatVersion - 1]migration{}

func (j *Journal) migrate(from byte, steps []migration) error {
	if from < 1 {
		return damaged(j.dir, errGarbled)
	}
	for version := from; int(version) <= len(steps); version++ {
		err := steps[version-1](j)
		if err == nil {
			j.batch.set([]byte{keyVersion}, []byte{version + 1})
			err = j.Commit(true)
		}
		if err != nil {
			return fmt.Errorf("cannot migrate the journal in %s from format %d, where it stays until the next start: %w", j.dir, version, err)
		}
	}
	return nil
}
