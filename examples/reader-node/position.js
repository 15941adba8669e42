import { readFile, rename, writeFile } from 'node:fs/promises';
import { BSON } from 'mongodb';

// Position is how far the reader has come. Its file holds Extended JSON.
export class Position {
  token;
  // storedAt is that of the last message handled, for when the token is of no use.
  storedAt = new Date(0);

  constructor(file) {
    this.file = file;
  }

  static async load(file) {
    const position = new Position(file);
    try {
      const { version, token, storedAt } = BSON.EJSON.parse(await readFile(file, 'utf8'));
      if (version === 1 && storedAt instanceof Date) return Object.assign(position, { token, storedAt });
    } catch (error) {
      if (error.code === 'ENOENT') return position;
      if (error.syscall) throw error;
    }
    throw new Error(`${file} holds no position of version 1; delete it to read every message again`);
  }

  // save leaves the old position or the new one after a crash, and never half of one.
  async save() {
    const text = BSON.EJSON.stringify({ version: 1, ...(this.token && { token: this.token }), storedAt: this.storedAt });
    await writeFile(`${this.file}.new`, text, { flush: true });
    await rename(`${this.file}.new`, this.file);
  }
}
