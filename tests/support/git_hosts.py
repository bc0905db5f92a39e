"""Stand-ins for GitHub and GitLab that hold to those services' documented limits and errors."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from tests.support.http import LocalServer, Response


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    draft: bool
    state: str = "open"
    settled_by: str | None = None
    merge_commit: str | None = None
    settled_head: str | None = None


class FakeHost(LocalServer):
    """`head_of(branch)` gives a branch's commit, or None. Responses in `interruptions` are served first."""

    token = "host-token"
    account = "tagwarden-bot"

    def __init__(self, head_of):
        super().__init__()
        self.head_of = head_of
        self.remote = f"{self.url}/{self.path}.git"
        self.api_url = self.url + self.api_prefix
        self.pulls, self.statuses, self.protected, self.interruptions = {}, {}, set(), []

    def settle(self, number, state, by, merge_commit=None):
        """A person merges or closes a request."""
        pull = self.pulls[number]
        pull.settled_head = self.head_of(pull.branch)
        pull.state, pull.settled_by, pull.merge_commit = state, by, merge_commit

    def handle(self, request):
        if self.interruptions and (interruption := self.interruptions.pop(0)):
            return interruption
        if not self.authenticated(request.headers):
            return refuse(401, "Bad credentials")
        for pattern, answer in self.routes().items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                if match.groupdict().get("number") and int(match["number"]) not in self.pulls:
                    break
                result = answer(request, *map(unquote, match.groups()))
                return result if isinstance(result, Response) else Response(200, result)
        return refuse(404, "Not Found")

    def open_for(self, branch):
        return [pull for pull in self.pulls.values() if (pull.branch, pull.state) == (branch, "open")]

    def page_of_open(self, request):
        size, page = min(int(request.query["per_page"]), 100), int(request.query["page"])
        numbers = [pull.number for pull in list(self.pulls.values()) if pull.state == "open"]
        return [self.show(request, number) for number in numbers[(page - 1) * size : page * size]]

    def add(self, *fields):
        number = len(self.pulls) + 1
        self.pulls[number] = Pull(number, *fields)
        return Response(201, self.show(None, number))


class FakeGitHub(FakeHost):
    kind, path, api_prefix = "github", "platform/fleet", "/api/v3"
    has_drafts = True

    def authenticated(self, headers):
        return headers["Authorization"] == f"Bearer {self.token}" and headers["User-Agent"]

    def routes(self):
        repository, number = f"/api/v3/repos/{self.path}", r"(?P<number>\d+)"
        return {
            f"GET {repository}/pulls": self.search,
            f"POST {repository}/pulls": self.create,
            f"GET {repository}/pulls/{number}": self.show,
            f"PATCH {repository}/pulls/{number}": self.edit,
            f"GET {repository}/issues/{number}": self.show_issue,
            f"POST {repository}/statuses/([0-9a-f]{{40}})": self.set_status,
            f"GET {repository}/branches/(.+)": lambda _, branch: {"protected": branch in self.protected},
            "POST /api/graphql": self.mutate,
        }

    def search(self, request):
        if "head" not in request.query:
            return self.page_of_open(request)
        owner, _, branch = request.query["head"].partition(":")
        assert (owner, request.query["state"]) == ("platform", "open")
        return [{"number": pull.number} for pull in self.open_for(branch)]

    def create(self, request):
        wanted = request.json
        if self.open_for(wanted["head"]):
            return refuse(422, f"A pull request already exists for platform:{wanted['head']}.")
        if wanted["draft"] and not self.has_drafts:
            return refuse(422, "Draft pull requests are not supported in this repository.")
        if not self.head_of(wanted["head"]) or self.too_long(wanted):
            return refuse(422, "Validation Failed")
        return self.add(*(wanted[key] for key in ("head", "base", "title", "body", "draft")))

    def edit(self, request, number):
        pull, wanted = self.pulls[int(number)], request.json
        if self.too_long(wanted) or (pull.state == "merged" and "state" in wanted):
            return refuse(422, "Validation Failed")
        pull.title, pull.body = wanted.get("title", pull.title), wanted.get("body", pull.body)
        if wanted.get("state") == "closed":
            self.settle(pull.number, "closed", self.account)
        return self.show(request, number)

    def mutate(self, request):
        draft = "convertPullRequestToDraft" in request.json["query"]
        assert draft or "markPullRequestReadyForReview" in request.json["query"]
        if not self.has_drafts:
            return {
                "errors": [{"message": "bot does not have permission to convert the pull request to draft."}]
            }
        self.pulls[int(request.json["variables"]["id"].removeprefix("PR_"))].draft = draft
        return {"data": {}}

    def set_status(self, request, commit):
        status = request.json
        if len(status["description"]) > 140 or status["state"] not in (
            "error",
            "failure",
            "pending",
            "success",
        ):
            return refuse(422, "Validation Failed")
        self.statuses[commit] = status["state"]
        return Response(201, status)

    def show(self, _, number):
        pull = self.pulls[int(number)]
        return {
            "number": pull.number,
            "node_id": f"PR_{number}",
            "html_url": f"{self.url}/{self.path}/pull/{number}",
            "state": "open" if pull.state == "open" else "closed",
            "draft": pull.draft,
            "head": {"sha": pull.settled_head or self.head_of(pull.branch)},
            "merged": pull.state == "merged",
            "merged_by": {"login": pull.settled_by} if pull.state == "merged" else None,
            "merge_commit_sha": pull.merge_commit or "f" * 40,  # Until it is merged, a trial merge.
        }

    def show_issue(self, _, number):
        return {"closed_by": {"login": self.pulls[int(number)].settled_by}}

    def too_long(self, wanted):
        return len(wanted.get("title", "")) > 256 or len(wanted.get("body", "")) > 65_536


class FakeGitLab(FakeHost):
    kind, path, api_prefix = "gitlab", "platform/clusters/fleet", "/api/v4"

    def authenticated(self, headers):
        return headers["PRIVATE-TOKEN"] == self.token

    def routes(self):
        project, number = f"/api/v4/projects/{quote(self.path, safe='')}", r"(?P<number>\d+)"
        return {
            f"GET {project}/merge_requests": self.search,
            f"POST {project}/merge_requests": self.create,
            f"GET {project}/merge_requests/{number}": self.show,
            f"PUT {project}/merge_requests/{number}": self.edit,
            f"POST {project}/statuses/([0-9a-f]{{40}})": self.set_status,
            f"GET {project}/repository/branches/([^/]+)": lambda _, name: {
                "can_push": name not in self.protected
            },
        }

    def search(self, request):
        assert request.query["state"] == "opened"
        if "source_branch" not in request.query:
            return self.page_of_open(request)
        from_fork = {"iid": 999, "source_project_id": 2, "target_project_id": 1}
        return [
            from_fork,
            *(self.show(request, pull.number) for pull in self.open_for(request.query["source_branch"])),
        ]

    def create(self, request):
        wanted = request.json
        if self.open_for(wanted["source_branch"]):
            return refuse(409, ["Another open merge request already exists for this source branch: !1"])
        if not self.head_of(wanted["source_branch"]) or self.too_long(wanted):
            return refuse(400, "Bad request")
        fields = (wanted[key] for key in ("source_branch", "target_branch", "title", "description"))
        return self.add(*fields, wanted["title"].startswith("Draft: "))

    def edit(self, request, number):
        pull, wanted = self.pulls[int(number)], request.json
        if self.too_long(wanted):
            return refuse(400, "Bad request")
        pull.title, pull.body = wanted.get("title", pull.title), wanted.get("description", pull.body)
        pull.draft = pull.title.startswith("Draft: ")
        if re.search("^/close$", pull.body, re.MULTILINE) or wanted.get("state_event") == "close":
            self.settle(pull.number, "closed", self.account)
        return self.show(request, number)

    def set_status(self, request, commit):
        state = request.json["state"]
        if state not in ("pending", "running", "success", "failed", "canceled"):
            return refuse(400, "state does not have a valid value")
        if state == self.statuses.get(commit) == "pending":
            return refuse(400, "Cannot transition status via :enqueue from :pending")
        self.statuses[commit] = "failure" if state == "failed" else state
        return Response(201, request.json)

    def show(self, _, number):
        pull = self.pulls[int(number)]
        person = {"username": pull.settled_by}
        return {
            "id": 7000 + pull.number,
            "iid": pull.number,
            "source_project_id": 1,
            "target_project_id": 1,
            "web_url": f"{self.url}/{self.path}/-/merge_requests/{number}",
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.draft,
            "sha": pull.settled_head or self.head_of(pull.branch),
            "merge_user": person if pull.state == "merged" else None,
            "closed_by": person if pull.state == "closed" else None,
            "merge_commit_sha": pull.merge_commit,
            "squash_commit_sha": None,
        }

    def too_long(self, wanted):
        return len(wanted.get("title", "")) > 255 or len(wanted.get("description", "")) > 1_048_576


def refuse(status, message, headers=None):
    return Response(status, {"message": message}, headers or {})
