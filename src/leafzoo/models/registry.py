"""Create any timm architecture by name, and add ours and users' own to timm's registry."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

import timm
from timm.models import build_model_with_cfg, get_pretrained_cfg, is_model_pretrained
from timm.models import register_model as register_with_timm
from torch import nn

from leafzoo.errors import DownloadError, InputError, first_line, unknown_name
from leafzoo.labels import head_classes
from leafzoo.models.lesion_head import crop_classes

# timm reads this from the module that registers an entry point.
default_cfgs: dict[str, dict[str, Any]] = {}
_parameters: dict[str, Mapping[str, inspect.Parameter]] = {}
RECOMMENDED_BACKBONES = (
    "convnext_tiny",
    "densenet121",
    "efficientnet_b0",
    "mobilenetv2_100",
    "mobilenetv3_large_100",
    "mobilenetv4_conv_small",
    "regnetx_004",
    "resnet18",
    "resnet50",
    "shufflenet_v2_x1_0",
    "tf_efficientnetv2_s",
    "vit_base_patch16_224",
    "vit_base_patch32_224",
)


@overload
def register_model[Factory: Callable[..., nn.Module]](factory: Factory, /) -> Factory: ...
@overload
def register_model[Factory: Callable[..., nn.Module]](
    *, name: str | None = None, image_size: int = 160
) -> Callable[[Factory], Factory]: ...
def register_model(factory: Any = None, /, *, name: str | None = None, image_size: int = 160) -> Any:
    """Make a function or class that builds an ``nn.Module`` known by name, to leafzoo and to timm.

    It must take ``num_classes``. If it takes ``img_size``, it is given the side of the input.

    Args:
        name: The architecture's name. The default is the name of the function or class.
        image_size: The side of the input, in pixels, where a recipe names none.
    """
    if factory is None:
        return lambda factory: register_model(factory, name=name, image_size=image_size)  # type: ignore[call-overload]
    architecture = name or factory.__name__
    parameters = inspect.signature(factory).parameters
    if "num_classes" not in parameters and not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        raise InputError(f'to be registered, "{architecture}" must take an argument called num_classes.')
    if not architecture.isidentifier():
        raise InputError(
            f'an architecture\'s name has only letters, digits and "_", unlike "{architecture}".'
        )
    if timm.is_model(architecture) and architecture not in default_cfgs:
        raise InputError(f'timm already has an architecture called "{architecture}". Choose another name.')

    def build(**arguments: Any) -> nn.Module:
        network = factory(**arguments)
        network.num_classes = arguments["num_classes"]  # timm drops a stored head unless this agrees with it.
        return network

    def entry_point(pretrained: bool = False, **arguments: Any) -> nn.Module:
        unwanted: Any = [key for key in ("in_chans", "img_size") if key not in parameters]
        return build_model_with_cfg(build, architecture, pretrained, kwargs_filter=unwanted, **arguments)

    entry_point.__name__ = architecture
    _parameters[architecture] = parameters
    default_cfgs[architecture] = {
        "input_size": (3, image_size, image_size),
        "fixed_input_size": "img_size" in parameters,
        "interpolation": "bilinear",
        "crop_pct": 1.0,
        "crop_mode": "squash",
    }
    register_with_timm(entry_point)
    return factory


def takes_argument(name: str, argument: str) -> bool:
    """Whether a registered architecture has a parameter of this name."""
    return argument in _parameters.get(name, ())


def label_arguments(name: str, labels: Sequence[str]) -> dict[str, Any]:
    """The arguments of a registered architecture that follow from its labels, besides ``num_classes``."""
    arguments: dict[str, Any] = {}
    if takes_argument(name, "num_species"):
        arguments["num_species"] = len(head_classes("species", labels)[0])
    if takes_argument(name, "crop_of_label"):
        arguments["crop_of_label"] = crop_classes(labels)[1]
    return arguments


def backbone_name(name: str, model_args: Mapping[str, Any]) -> str:
    """Whose pretrained weights and input statistics an architecture uses: its backbone's, or its own."""
    if not takes_argument(name, "backbone"):
        return name
    backbone = model_args.get("backbone", _parameters[name]["backbone"].default)
    return backbone if isinstance(backbone, str) and takes_argument(name, "backbone_args") else name


def is_registered(name: str) -> bool:
    """Whether the architecture came through ``register_model``, not with timm."""
    return name in default_cfgs


def list_models(pattern: str | None = None) -> list[str]:
    """Our architectures, yours and the usual backbones; or all that match a pattern such as ``resnet*``."""
    return timm.list_models(pattern) if pattern else [*sorted(default_cfgs), *RECOMMENDED_BACKBONES]


def architecture_defaults(name: str) -> dict[str, Any]:
    """timm's input size, statistics and layer names for ``architecture`` or ``architecture.tag``."""
    if not timm.is_model(name) or ":" in name:
        raise unknown_name("architecture", name, timm.list_models(), "`leafzoo list` shows the usual ones.")
    try:
        defaults = get_pretrained_cfg(name)
    except RuntimeError as error:
        raise unknown_name("set of weights", name, timm.list_pretrained(f"{name.split('.')[0]}.*")) from error
    return defaults.to_dict() if defaults else {}


def create_model(
    name: str, *, num_classes: int | None = None, pretrained: bool = False, **model_args: Any
) -> nn.Module:
    """Build one of our architectures, a registered one or any of timm's.

    With ``pretrained=True`` the publisher's weights are downloaded, once. If they cannot be had, that is
    an error.
    """
    architecture_defaults(name)
    if pretrained and (backbone := backbone_name(name, model_args)) != name:
        network = create_model(name, num_classes=num_classes, **model_args)
        size = model_args.get("img_size", network.pretrained_cfg["input_size"][-1])  # type: ignore[index]
        published = create_backbone(backbone, size, model_args.get("backbone_args") or {}, pretrained=True)
        network.get_submodule("backbone").load_state_dict(published.state_dict())
        return network
    if pretrained and not is_model_pretrained(name):
        raise InputError(
            f'"{name}" has no published weights. Set pretrained to false to start from random ones.'
        )
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=num_classes, **model_args)
    except (TypeError, AssertionError) as error:
        raise InputError(
            f'cannot build "{name}" with the model_args {model_args}: {first_line(error)}'
        ) from error
    except InputError:
        raise
    except Exception as error:
        if not pretrained:
            raise
        raise DownloadError(f'cannot get the pretrained weights of "{name}": {first_line(error)}') from error


def create_backbone(
    name: str, image_size: int | tuple[int, int], arguments: Mapping[str, Any], *, pretrained: bool = False
) -> nn.Module:
    """A timm network without its last layer."""
    # A checkpoint stores these arguments, and must not make timm read weights from anywhere.
    if refused := [
        key for key in arguments if key.startswith(("pretrained", "checkpoint_path", "cache_dir"))
    ]:
        raise InputError(f"backbone_args cannot hold {', '.join(refused)}.")
    size = {"img_size": image_size} if architecture_defaults(name).get("fixed_input_size") else {}
    network = create_model(name, num_classes=0, pretrained=pretrained, **{**size, **arguments})
    if not all(hasattr(network, needed) for needed in ("forward_intermediates", "head_hidden_size")):
        raise InputError(f'"{name}" cannot be a backbone, because it lacks timm\'s forward_intermediates.')
    return network
