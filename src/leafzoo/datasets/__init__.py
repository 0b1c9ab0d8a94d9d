"""Photo tables, published datasets, leak-free splits and the audit. Nothing here imports torch."""

from typing import TYPE_CHECKING

from leafzoo.lazy import lazy_exports

if TYPE_CHECKING:
    from leafzoo.datasets.auditing import AuditResult, audit
    from leafzoo.datasets.copies import copy_groups, identical_groups
    from leafzoo.datasets.downloads import download_dataset
    from leafzoo.datasets.identity import PhotoIdentity, identify
    from leafzoo.datasets.loading import load_dataset
    from leafzoo.datasets.photo import Photo
    from leafzoo.datasets.registry import DatasetInfo, dataset_info, list_datasets
    from leafzoo.datasets.seen import SeenPhotos
    from leafzoo.datasets.split import Split
    from leafzoo.datasets.split_files import load_split
    from leafzoo.datasets.table import PhotoTable

__all__ = [
    "AuditResult",
    "DatasetInfo",
    "Photo",
    "PhotoIdentity",
    "PhotoTable",
    "SeenPhotos",
    "Split",
    "audit",
    "copy_groups",
    "dataset_info",
    "download_dataset",
    "identical_groups",
    "identify",
    "list_datasets",
    "load_dataset",
    "load_split",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "AuditResult": "auditing",
        "DatasetInfo": "registry",
        "Photo": "photo",
        "PhotoIdentity": "identity",
        "PhotoTable": "table",
        "SeenPhotos": "seen",
        "Split": "split",
        "audit": "auditing",
        "copy_groups": "copies",
        "dataset_info": "registry",
        "download_dataset": "downloads",
        "identical_groups": "copies",
        "identify": "identity",
        "list_datasets": "registry",
        "load_dataset": "loading",
        "load_split": "split_files",
    },
)
