import type { Conversation } from "../history/conversation.js";
import { tenantShown } from "../tenants.js";
import { counted, Moment } from "./figures.js";
import { Notice, type Visit } from "./layout.js";
import { pathOf } from "./paths.js";

export function DeletePage(props: { visit: Visit; conversation: Conversation; successors: Conversation[] }) {
  const { visit, conversation, successors } = props;
  const { title, id, tenant, head, updatedAt } = conversation;
  const path = pathOf(visit, conversation);
  return (
    <Notice visit={visit} title={title ? `Delete “${title}”?` : `Delete ${id}?`}>
      <dl class="facts">
        <dt>Id</dt>
        <dd>{id}</dd>
        <dt>Tenant</dt>
        <dd>{tenantShown(tenant)}</dd>
        <dt>Last active</dt>
        <dd>
          <Moment at={updatedAt} />
        </dd>
      </dl>
      <p>
        This erases its {counted(head.length, "message")}, the records of its turns, its checkpoints and its memory
        files, and cannot be undone.
      </p>
      {successors.length > 0 && (
        <p>
          After <code>/new</code> it went on as {successors.map((other) => other.id).join(", ")}, which stays unless you
          delete all.
        </p>
      )}
      <form class="row" method="post" action={`${path}/delete`}>
        <button type="submit" class="danger">
          Delete it
        </button>
        {successors.length > 0 && (
          <button type="submit" class="danger" formaction={`${path}/delete?successors=true`}>
            Delete all {successors.length + 1}
          </button>
        )}
        <a class="button" href={path}>
          Keep it
        </a>
      </form>
    </Notice>
  );
}
