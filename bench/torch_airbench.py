"""CIFAR-10 to 94% in PyTorch, by the method of airbench (arXiv 2404.00498) with Muon. The layers
work in bfloat16 with channels last; weights, moments and statistics are float32."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch.nn import functional

from data import read_cifar10
from results import BFLOAT16
from torch_recipe import Recipe, Setting

SIDE, CLASSES, CHANNELS = 32, 10, (24, 64, 64, 256, 256, 256, 256)  # after each convolution
BATCH, EPOCHS, SHIFT, LABEL_SMOOTHING, NORM_MOMENTUM = 2000, 8, 2, 0.2, 0.4
WHITENING_IMAGES, WHITENING_EPSILON, WHITENING_BIAS_EPOCHS = 5000, 5e-4, 3
MUON_RATE, MUON_MOMENTUM, NEWTON_SCHULZ_STEPS = 0.24, 0.6, 3
# Of SGD, on a loss that is summed over the batch. The decay is not multiplied by the rate.
BIAS_RATE, HEAD_RATE, SGD_MOMENTUM, DECAY = 0.053, 0.67, 0.85, 2e-6 * BATCH

Tensors = list[torch.Tensor]


@dataclass(frozen=True)
class Net:
    whitening: torch.Tensor  # [24, 2·2·3], frozen
    whitening_bias: torch.Tensor
    filters: Tensors  # each [outputs, 3·3·inputs]
    biases: Tensors  # of the batch norms, whose scales stay 1
    means: Tensors
    variances: Tensors
    head: torch.Tensor  # [classes, channels]

    def trained(self, with_whitening_bias: bool) -> Tensors:
        last = [self.whitening_bias] if with_whitening_bias else []
        return [*self.filters, self.head, *self.biases, *last]


def allocate(device: str) -> Net:
    zeros = partial(torch.zeros, device=device)
    net = Net(
        whitening=zeros(CHANNELS[0], 12),
        whitening_bias=zeros(CHANNELS[0]),
        filters=[zeros(outputs, 9 * inputs) for inputs, outputs in pairwise(CHANNELS)],
        biases=[zeros(channels) for channels in CHANNELS[1:]],
        means=[zeros(channels) for channels in CHANNELS[1:]],
        variances=[zeros(channels) for channels in CHANNELS[1:]],
        head=zeros(CLASSES, CHANNELS[-1]),
    )
    for tensor in net.trained(with_whitening_bias=True):
        tensor.requires_grad_()
    return net


def filter_bank(matrix: torch.Tensor, size: int) -> torch.Tensor:
    """A view of [outputs, inputs, size, size], whose channels lie last."""
    return matrix.view(len(matrix), size, size, -1).permute(0, 3, 1, 2)


def whitening_filters(images: torch.Tensor) -> torch.Tensor:
    """The eigenvectors of the 2×2 patches' covariance, scaled to unit variance, in both signs."""
    patches = images.unfold(2, 2, 1).unfold(3, 2, 1).permute(0, 2, 3, 4, 5, 1).reshape(-1, 12)
    variances, directions = torch.linalg.eigh((patches.T @ patches / len(patches)).cpu())
    scaled = directions.T * (variances[:, None] + WHITENING_EPSILON).rsqrt()
    return torch.cat([scaled, -scaled])


def initialize(net: Net) -> None:
    """Each convolution's first filters pass their channels through."""
    with torch.no_grad():
        for matrix in net.filters:
            bank = filter_bank(matrix.uniform_(-1, 1).mul_(matrix.shape[1] ** -0.5), 3)
            torch.nn.init.dirac_(bank[: bank.shape[1]])
        net.head.uniform_(-(3**0.5), 3**0.5)
        for tensor in net.whitening_bias, *net.biases, *net.means:
            tensor.zero_()
        for tensor in net.variances:
            tensor.fill_(1)


def forward(net: Net, images: torch.Tensor, training: bool, trains_bias: bool) -> torch.Tensor:
    """Once the whitening's bias is frozen, the backward pass ends a layer sooner."""
    bias = net.whitening_bias if trains_bias else net.whitening_bias.detach()
    values = functional.conv2d(images, filter_bank(net.whitening.bfloat16(), 2), bias.bfloat16())
    values = functional.gelu(values)
    for number, matrix in enumerate(net.filters):
        values = functional.conv2d(values, filter_bank(matrix.bfloat16(), 3), padding=1)
        if number % 2 == 0:
            values = functional.max_pool2d(values, 2)
        shift, running = net.biases[number], (net.means[number], net.variances[number])
        values = functional.batch_norm(
            values, *running, torch.ones_like(shift), shift, training, NORM_MOMENTUM
        )
        values = functional.gelu(values)
    features = functional.max_pool2d(values, 3).flatten(1)
    return functional.linear(features, net.head.bfloat16()).float() / CHANNELS[-1]


def orthogonalize(matrix: torch.Tensor) -> torch.Tensor:
    """Muon's quintic Newton-Schulz iteration, on a matrix that is wider than it is tall."""
    result = (matrix / (matrix.norm() + 1e-7)).bfloat16()
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        result = torch.addmm(result, polynomial, result, beta=3.4445)
    return result


def nesterov(moment: torch.Tensor, gradient: torch.Tensor, momentum: float) -> torch.Tensor:
    return gradient.add(moment.mul_(momentum).add_(gradient), alpha=momentum)


def update(net: Net, moments: Tensors, gradients: Tensors, factors: torch.Tensor) -> None:
    """`factors` are the schedule's: for all but the whitening's bias, and for that. The lists are
    in the order of `Net.trained`. A filter bank is scaled to a norm of √outputs before its step."""
    for number, (tensor, gradient) in enumerate(zip(net.trained(True), gradients, strict=False)):
        if number < len(net.filters):
            tensor.mul_(len(tensor) ** 0.5 / tensor.norm())
            rate = MUON_RATE
            direction = orthogonalize(nesterov(moments[number], gradient, MUON_MOMENTUM))
        else:
            rate = HEAD_RATE if tensor is net.head else BIAS_RATE
            decayed = gradient.add(tensor, alpha=DECAY / rate)
            direction = nesterov(moments[number], decayed, SGD_MOMENTUM)
        factor = factors[1] if tensor is net.whitening_bias else factors[0]
        tensor.addcmul_(direction, factor, value=-rate)


def padded(images: torch.Tensor, margin: int) -> torch.Tensor:
    """[rows, height, width, channels] in bfloat16, with the edges reflected."""
    wider = functional.pad(images, (margin,) * 4, "reflect")
    return wider.permute(0, 2, 3, 1).bfloat16().contiguous()


def augment(images: torch.Tensor, order: torch.Tensor, flips: torch.Tensor) -> torch.Tensor:
    """Crops those rows of the padded images at random, and mirrors some, in one gather."""
    corners = torch.randint(2 * SHIFT + 1, (2, len(order), 1), device=order.device)
    down, across = corners + torch.arange(SIDE, device=order.device)
    across = torch.where(flips[order, None], across.flip(1), across)
    return images[order[:, None, None], down[:, :, None], across[:, None, :]].permute(0, 3, 1, 2)


def recipe(setting: Setting) -> Recipe:
    device, net = setting.device, allocate(setting.device)
    sets = (read_cifar10(setting.folder, files) for files in ("data_batch_*", "test_batch"))
    (images, labels), (test_images, test_labels) = setting.place(*sets)
    with torch.no_grad():
        net.whitening.copy_(whitening_filters(images[:WHITENING_IMAGES]))
    images, test_images = padded(images, SHIFT), padded(test_images, 1)
    batch = min(BATCH, len(labels))
    batches = len(labels) // batch
    numbers = torch.arange(EPOCHS * batches, device=device)
    schedule = torch.stack(
        [1 - numbers / (n * batches) for n in (EPOCHS, WHITENING_BIAS_EPOCHS)], 1
    )
    moments = [torch.zeros_like(tensor) for tensor in net.trained(with_whitening_bias=True)]
    # What a step reads. Making the first inputs also warms up the augmentation.
    inputs = augment(images, torch.randperm(len(labels), device=device), labels > 0)[:batch].clone()
    targets, factors = labels[:batch].clone(), schedule[0].clone()
    logits_of, take_step = setting.compile(forward), setting.compile(update)

    def step(trains_bias: bool) -> None:
        logits = logits_of(net, inputs, True, trains_bias)
        loss = functional.cross_entropy(
            logits, targets, reduction="sum", label_smoothing=LABEL_SMOOTHING
        )
        gradients = torch.autograd.grad(loss, net.trained(trains_bias))
        with torch.no_grad():
            take_step(net, moments, list(gradients), factors)

    def reset() -> None:
        initialize(net)
        for moment in moments:
            moment.zero_()

    reset()
    replays = {trains: setting.graph(partial(step, trains)) for trains in (True, False)}

    def train() -> None:
        flips = torch.rand(len(labels), device=device) < 0.5
        for epoch in range(EPOCHS):
            order, flips = torch.randperm(len(labels), device=device), ~flips
            shuffled = augment(images, order, flips).split(batch), labels[order].split(batch)
            for number in range(batches):
                inputs.copy_(shuffled[0][number])
                targets.copy_(shuffled[1][number])
                factors.copy_(schedule[epoch * batches + number])
                replays[epoch < WHITENING_BIAS_EPOCHS]()

    def six_views(part: torch.Tensor) -> torch.Tensor:
        """The image counts as much as its two diagonal shifts together. Each is mirrored too."""
        return sum(
            weight * logits_of(net, view.contiguous().permute(0, 3, 1, 2), False, False)
            for corner, weight in ((0, 1), (1, 2), (2, 1))
            for crop in [part[:, corner : corner + SIDE, corner : corner + SIDE]]
            for view in (crop, crop.flip(2))
        )

    def accuracy() -> float:
        with torch.no_grad():
            answers = torch.cat([six_views(part).argmax(1) for part in test_images.split(batch)])
        return float((answers == test_labels).float().mean())

    return Recipe(BFLOAT16, reset, train, accuracy)
