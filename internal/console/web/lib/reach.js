// Which pages the present user has.

// A user of one tenant has only these, and starts on the first.
export const tenantPaths = ['/messages', '/failed', '/devices', '/device', '/commands', '/drops', '/analytics'];

let isConfined = false;

export function setReach(session) {
  isConfined = Boolean(session.tenant);
}

export const mayOpen = (path) => !isConfined || tenantPaths.includes(path);
