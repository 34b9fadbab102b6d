package standalone

import (
	"time"

	"github.com/flant/addon-operator/pkg/task"
	shelltask "github.com/flant/shell-operator/pkg/task"

	"github.com/latchkey-dev/latchkey/internal/binding"
)

// disabled reports whether latchkeyEnabled is false.
func (o *operator) disabled() bool { return o.settings.given().Off }

// finishDisabling is for a module that was disabled while Latchkey was down, or
// whose disabling a restart cut short. addon-operator would run no hook for it.
func (o *operator) finishDisabling() error {
	if !o.disabled() {
		return nil
	}
	remove := shelltask.NewTask(task.ModuleDelete).WithQueueName("main").WithLogLabels(map[string]string{"module": binding.Module}).
		WithMetadata(task.HookMetadata{EventDescription: "Operator-Startup", ModuleName: binding.Module})
	return o.TaskService.GetQueueService().AddLastTaskToMain(remove.WithQueuedAt(time.Now()))
}
