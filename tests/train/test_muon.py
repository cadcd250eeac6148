import pytest
import torch

from retrail.train.muon import Muon


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.02), (torch.float32, 0.05)])
def test_it_steps_as_torchs_own_does_and_takes_over_its_state(shape, dtype, tolerance):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.clone()
    reference = torch.optim.Muon([theirs], 0.1, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")

    for step in range(5):
        theirs.grad = ours.grad = torch.randn(shape)
        if step == 2:  # as from a checkpoint of an earlier release
            ours.copy_(theirs)
            optimiser = Muon([ours], 0.1, 0.05, dtype)
            state = {0: {name: value.clone() for name, value in reference.state[theirs].items()}}
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
            start = theirs.clone()
        reference.step()
        if step >= 2:
            optimiser.step()

    assert (ours - theirs).norm() < tolerance * (theirs - start).norm()
