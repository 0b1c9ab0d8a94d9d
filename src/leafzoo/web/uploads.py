"""Take photos from a request, within limits on their size, their time and the queue. Nothing goes to disk."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from leafzoo._utils.parallel import default_workers
from leafzoo.errors import InputError, UnreadableImageError

MOST_PHOTOS = 16
UPLOAD_SECONDS = 120.0
_HOW = "Send a photo's bytes as the body, or as a file in a form: curl -F photo=@leaf.jpg"


class Queue:
    """Admits ``length`` requests at a time, and works on as many of them as there are cores."""

    def __init__(self, length: int, max_upload_mb: float) -> None:
        if length < 1 or not max_upload_mb > 0:
            raise InputError(
                f"the queue and the upload limit must be over 0, not {length} and {max_upload_mb}."
            )
        self.length, self.max_upload_mb = length, max_upload_mb
        self.admitted = 0
        self._pool = ThreadPoolExecutor(default_workers(), thread_name_prefix="leafzoo")

    async def run[Result](self, request: Request, work: Callable[[list[bytes]], Result]) -> Result:
        """``work`` on the request's photos. A request is admitted before it is read, which bounds memory."""
        if self.admitted >= self.length:
            raise HTTPException(503, f"the queue of {self.length} is full. Try again.", {"Retry-After": "1"})
        self.admitted += 1
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                photos = await self._photos(request)
            return await asyncio.wrap_future(self._pool.submit(work, photos))
        except TimeoutError:
            raise HTTPException(408, f"the upload took over {UPLOAD_SECONDS:g} seconds.") from None
        except ClientDisconnect:
            raise HTTPException(400, "the upload broke off.") from None
        except UnreadableImageError as error:
            which = error.name if len(photos) > 1 else "the photo"
            raise HTTPException(422, f"cannot read {which}: {error.reason}.") from None
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        finally:
            self.admitted -= 1

    async def _photos(self, request: Request) -> list[bytes]:
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            body = b"".join([chunk async for chunk in self._chunks(request)])
            if not body:
                raise HTTPException(400, f"the body is empty. {_HOW}")
            return [body]
        parser = MultiPartParser(request.headers, self._chunks(request), max_files=MOST_PHOTOS)
        parser.spool_max_size = 0  # No limit. By default, a file over 1 MB goes to a temporary file.
        try:
            form = await parser.parse()
        except MultiPartException as error:
            raise HTTPException(400, f"cannot read the form: {error.message}") from None
        photos = []
        for name, part in form.multi_items():
            if not isinstance(part, UploadFile):
                raise HTTPException(400, f'the form\'s "{name}" is no file. {_HOW} Name a crop with ?crop=.')
            with part.file as file:
                photos.append(file.read())
        if not photos:
            raise HTTPException(400, f"the form is empty. {_HOW}")
        return photos

    async def _chunks(self, request: Request) -> AsyncGenerator[bytes]:
        too_large = HTTPException(413, f"the upload is past the limit of {self.max_upload_mb:g} MB.")
        room = self.max_upload_mb * 1e6
        if int(request.headers.get("content-length", 0)) > room:
            raise too_large
        async for chunk in request.stream():
            room -= len(chunk)
            if room < 0:
                raise too_large
            yield chunk
