"""The default harness: one chat request for each turn, with no program to install or start."""

import asyncio
import ssl
from functools import cache
from typing import Any

import verifiers.v1 as vf
from openai import APIError, AsyncOpenAI, DefaultAsyncHttpxClient, RateLimitError
from verifiers.v1.dialects.chat import message_to_wire

from chemlab_gym.evaluation.llm.pauses import backoff
from chemlab_gym.text.endings import InterruptedReplyError, is_cut_off

RATE_LIMIT_RETRIES = 10  # five to seven minutes, as Verifiers does not pass on how long the server asks for


class ChatHarness(vf.Harness[vf.HarnessConfig]):
    APPENDS_SYSTEM_PROMPT = True
    SUPPORTS_RESUME = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace[Any],
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: vf.TaskData,
    ) -> vf.ProgramResult:
        system, prompt = self.resolve_prompt(data)
        messages: list[Any] = [] if system is None else [{"role": "system", "content": system}]
        messages += (
            [{"role": "user", "content": prompt}] if isinstance(prompt, str) else map(message_to_wire, prompt or [])
        )
        # The endpoint is Verifiers' own proxy, which records the call and applies the run's sampling and time limits.
        try:
            async with AsyncOpenAI(
                base_url=endpoint, api_key=secret, timeout=None, http_client=DefaultAsyncHttpxClient(verify=_trust())
            ) as client:
                await _ask(client, ctx.model, messages)
        except (APIError, InterruptedReplyError) as error:
            return vf.ProgramResult(exit_code=1, stdout="", stderr=str(error))
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")


async def _ask(client: AsyncOpenAI, model: str, messages: list[Any], retry: int = 0) -> None:
    """Verifiers records the reply. It is streamed, so that a slow model's connection stays open."""
    try:
        chunks = await client.chat.completions.create(
            model=model, messages=messages, stream=True, stream_options={"include_usage": True}
        )
    except RateLimitError:
        if retry == RATE_LIMIT_RETRIES:
            raise
        await asyncio.sleep(backoff(retry, rate_limited=True))
        return await _ask(client, model, messages, retry + 1)
    async for chunk in chunks:
        for choice in chunk.choices:
            is_cut_off(choice.finish_reason)  # it raises with the reason, which no trace holds
    return None


@cache
def _trust() -> ssl.SSLContext:
    """Loading the certificates takes far longer than a turn does."""
    return ssl.create_default_context()
