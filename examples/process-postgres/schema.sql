-- The key of each message that has taken effect. Back this up together with the totals.
CREATE TABLE handled (
    key        text PRIMARY KEY,
    handled_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE totals (
    tenant     text   NOT NULL,
    device     text   NOT NULL,
    readings   bigint NOT NULL,
    watt_hours bigint NOT NULL,
    PRIMARY KEY (tenant, device)
);
